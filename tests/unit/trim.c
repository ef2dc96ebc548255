#include "linux/cgroup/trim.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libcgroup.h>

#include "linux/file.h"
#include "linux/proc/parse.h"
#include "unit/test.h"

static uint64_t own_bytes(const char *key)
{
    char text[4096];
    file_read_small(AT_FDCWD, "/proc/self/smaps_rollup", text, sizeof(text));
    return keyed_get(text, key);
}

/* cgroup_init() only reads, and clears its table whether or not it finds a hierarchy. */
TEST(trimming_frees_the_blank_pages_and_keeps_the_rest)
{
    (void)cgroup_init();
    _cleanup_free_ char *before = NULL, *after = NULL;
    cgroup_get_subsys_mount_point("memory", &before);

    /* Without a hierarchy the whole table is blank, so an unused row gets a byte to keep. */
#ifdef MEMGOV_STATIC
    extern char libcgroup_cg_mount_table[];
    char *table = libcgroup_cg_mount_table;
#else
    char *table = dlsym(RTLD_DEFAULT, "cg_mount_table");
#endif
    CU_ASSERT_PTR_NOT_NULL_FATAL(table);
    table[KIB(350)] = 1;

    uint64_t bytes = own_bytes("Anonymous");
    libcgroup_trim();
    CU_ASSERT(own_bytes("Anonymous") + KIB(200) < bytes);
    CU_ASSERT_EQUAL(table[KIB(350)], 1);
    table[KIB(350)] = 0;

    cgroup_get_subsys_mount_point("memory", &after);
    CU_ASSERT_STRING_EQUAL(before ? before : "", after ? after : "");
}

TEST(pages_that_only_the_loader_needed_are_unmapped)
{
    uint64_t bytes = own_bytes("Rss");
    libraries_unmap_clean();
    CU_ASSERT(own_bytes("Rss") + KIB(200) < bytes);
}
