/* journald compresses long fields with zstd, which libsystemd loads on demand. Here its decoder is linked in.
 */
#include <zstd.h>
#include <zstd_errors.h>

#include "base/macro.h"
#include "linux/static/static.h"

#define DECODER(name)       \
    {                       \
#name, (void *)name \
    }

static const struct {
    const char *name;
    void *function;
} decoder[] = {
    DECODER(ZSTD_createDCtx),    DECODER(ZSTD_freeDCtx),       DECODER(ZSTD_decompressStream),
    DECODER(ZSTD_DStreamInSize), DECODER(ZSTD_DStreamOutSize), DECODER(ZSTD_getFrameContentSize),
    DECODER(ZSTD_isError),       DECODER(ZSTD_getErrorCode),   DECODER(ZSTD_getErrorName),
};

void *static_dlopen(const char *file, _unused_ int flags)
{
    return file && startswith(file, "libzstd.so") ? (void *)decoder : NULL;
}

void *static_dlsym(void *handle, const char *name)
{
    if (handle != decoder)
        return NULL;
    ARRAY_FOREACH(symbol, decoder, ELEMENTSOF(decoder))
        if (streq(symbol->name, name))
            return symbol->function;

    /* libsystemd insists on the encoder too, but calls it only to write a journal file. */
    return (void *)abort;
}

int static_dlclose(_unused_ void *handle)
{
    return 0;
}

char *static_dlerror(void)
{
    return (char *)"not part of the static program";
}
