#include <ftw.h>
#include <sys/stat.h>

#include "linux/cgroup/cgroup.h"
#include "linux/cgroup/host.h"
#include "linux/cgroup/page-out.h"
#include "linux/file.h"
#include "unit/test.h"

static int entry_remove(const char *path, _unused_ const struct stat *status, _unused_ int type,
                        _unused_ struct FTW *walk)
{
    return remove(path);
}

/* The quota of `path` in a tree that has the groups /a and /a/b, and these pairs of a file and its text. */
static uint64_t quota_with(const char *path, const char *const *files)
{
    char mount[] = "/tmp/memgov-test-XXXXXX";
    CU_ASSERT_PTR_NOT_NULL_FATAL(mkdtemp(mount));
    mkdir(cgroup_child(mount, "a").text, 0700);
    mkdir(cgroup_child(mount, "a/b").text, 0700);
    for (; *files; files += 2)
        CU_ASSERT_EQUAL(file_replace(cgroup_child(mount, files[0]).text, files[1], strlen(files[1]), 0600),
                        0);

    uint64_t quota = cpu_quota_read(mount, path);
    nftw(mount, entry_remove, 4, FTW_DEPTH | FTW_PHYS);
    return quota;
}

#define QUOTA(path, ...) quota_with(path, (const char *[]){ __VA_ARGS__, NULL })

TEST(the_tightest_cpu_max_counts_and_is_rounded_up)
{
    CU_ASSERT_EQUAL(QUOTA("/a/b", "a/b/cpu.max", "max 100000\n"), UNLIMITED);
    CU_ASSERT_EQUAL(QUOTA("/a/b", "a/b/cpu.max", "800000 100000\n", "a/cpu.max", "125000 50000\n"), 3);
    CU_ASSERT_EQUAL(QUOTA("/a/b", "a/b/cpu.max", "1000 100000\n", "a/cpu.max", "max 100000\n"), 1);
    CU_ASSERT_EQUAL(QUOTA("/", "cpu.max", "200000 100000\n", "a/cpu.max", "1000 100000\n"), 2);
}

TEST(a_v1_quota_counts_in_a_container_too)
{
    CU_ASSERT_EQUAL(QUOTA("/a", "a/cpu.cfs_quota_us", "-1\n", "a/cpu.cfs_period_us", "100000\n"), UNLIMITED);
    CU_ASSERT_EQUAL(QUOTA("/a/b", "a/cpu.cfs_quota_us", "400000\n", "a/cpu.cfs_period_us", "100000\n"), 4);
    CU_ASSERT_EQUAL(QUOTA("/docker/1f", "cpu.cfs_quota_us", "150000\n", "cpu.cfs_period_us", "100000\n"), 2);
}

static char reclaim_taken[64];

static int reclaim_on_6_16(_unused_ const char *path, _unused_ const char *name, const char *text)
{
    string_copy(reclaim_taken, sizeof(reclaim_taken), text);
    return -EAGAIN;
}

static int reclaim_on_6_11(const char *path, const char *name, const char *text)
{
    return strstr(text, "=max") ? -EINVAL : reclaim_on_6_16(path, name, text);
}

static int reclaim_on_5_19(const char *path, const char *name, const char *text)
{
    return strchr(text, ' ') ? -EINVAL : reclaim_on_6_16(path, name, text);
}

TEST(a_page_out_spares_the_cache_as_far_as_the_kernel_can)
{
    CU_ASSERT_EQUAL(page_out_request(reclaim_on_6_16, "/a", 8192), 1);
    CU_ASSERT_STRING_EQUAL(reclaim_taken, "8192 swappiness=max");
    CU_ASSERT_EQUAL(page_out_request(reclaim_on_6_11, "/a", 8192), 0);
    CU_ASSERT_STRING_EQUAL(reclaim_taken, "8192 swappiness=200");
    CU_ASSERT_EQUAL(page_out_request(reclaim_on_5_19, "/a", 8192), 0);
    CU_ASSERT_STRING_EQUAL(reclaim_taken, "8192");
}
