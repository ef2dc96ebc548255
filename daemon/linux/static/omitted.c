/* Parts of the libraries that memgov never reaches. Defining their entry points keeps them out of the
 * program. */
#include <stdint.h>

#include "base/macro.h"

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define OMIT(name, target) extern __typeof__(target) name __attribute__((alias(#target)))

static intptr_t return_error(void)
{
    return -1;
}

static void *return_null(void)
{
    return NULL;
}

static void never_called(void)
{
    abort();
}

/* zstd's formats from before 2016. libsystemd first asks for a frame's size, and gives up when that fails. */
#define OMIT_ZSTD_FORMAT(version)                                  \
    OMIT(ZSTD##version##_getFrameParams, return_error);            \
    OMIT(ZSTD##version##_findFrameSizeInfoLegacy, never_called);   \
    OMIT(ZSTD##version##_createDCtx, return_null);                 \
    OMIT(ZSTD##version##_decompress_usingDict, return_error);      \
    OMIT(ZSTD##version##_freeDCtx, return_null);                   \
    OMIT(ZBUFF##version##_createDCtx, return_null);                \
    OMIT(ZBUFF##version##_decompressInitDictionary, return_error); \
    OMIT(ZBUFF##version##_decompressContinue, return_error);       \
    OMIT(ZBUFF##version##_freeDCtx, return_null)
OMIT_ZSTD_FORMAT(v05);
OMIT_ZSTD_FORMAT(v06);
OMIT_ZSTD_FORMAT(v07);

/* libcgroup's parser of cgconfig.conf. */
OMIT(cgroup_config_create_template_group, never_called);

/* glibc's own use of the dynamic loader, for character sets other than ASCII and UTF-8. */
OMIT(__libc_dlopen_mode, return_null);
OMIT(__libc_dlsym, return_null);
OMIT(__libc_dlclose, return_error);
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
