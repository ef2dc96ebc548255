#include "system/trim.h"

#include <fcntl.h>
#include <libcgroup.h>

#include "format/kernel.h"
#include "system/file.h"
#include "unit/test.h"

static uint64_t anonymous_bytes(void)
{
    char text[4096];
    file_read_small(AT_FDCWD, "/proc/self/smaps_rollup", text, sizeof(text));
    return keyed_get(text, "Anonymous");
}

/* cgroup_init() only reads, and clears its table whether or not it finds a hierarchy. */
TEST(trimming_frees_the_blank_pages_and_keeps_the_rest)
{
    bool found = cgroup_init() == 0;
    _cleanup_free_ char *before = NULL, *after = NULL;
    cgroup_get_subsys_mount_point("memory", &before);

    uint64_t bytes = anonymous_bytes();
    library_trim("libcgroup.so");
    CU_ASSERT(!found || anonymous_bytes() + KIB(200) < bytes);

    cgroup_get_subsys_mount_point("memory", &after);
    CU_ASSERT_STRING_EQUAL(before ? before : "", after ? after : "");
}
