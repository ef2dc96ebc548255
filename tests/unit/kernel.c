#include "linux/proc/cmdline.h"
#include "linux/proc/parse.h"
#include "unit/test.h"

TEST(stat_survives_any_name)
{
    ProcStat stat;
    CU_ASSERT_EQUAL_FATAL(
        proc_stat_parse("42 (a) Z 1 (\n) S 7 9 9 0 -1 4194368 100 0 5 0 1 2 3 4 20 0 1 0 777 1000 33 0",
                        &stat),
        0);
    CU_ASSERT_STRING_EQUAL(stat.comm, "a) Z 1 (\n");
    CU_ASSERT(stat.ppid == 7 && stat.pgrp == 9 && stat.forked && !stat.dead);
    CU_ASSERT(stat.faults == 105 && stat.cpu_ticks == 10 && stat.start_ticks == 777 && stat.rss_pages == 33);
    CU_ASSERT_EQUAL(proc_stat_parse("42 (a) S 7 9", &stat), -EBADMSG);
}

TEST(a_zombie_with_live_threads_is_not_dead)
{
    ProcStat stat;
    CU_ASSERT(proc_stat_parse("4 (a) Z 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 3 0 7 0 0", &stat) == 0 &&
              !stat.dead);
    CU_ASSERT(proc_stat_parse("4 (a) Z 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 7 0 0", &stat) == 0 &&
              stat.dead);
}

TEST(credentials_are_the_effective_ones_and_never_root_by_default)
{
    Credentials user;
    CU_ASSERT_EQUAL_FATAL(
        credentials_parse("Name:\ta\nUid:\t0\t33\t0\t0\nGid:\t0\t34\t0\t0\nGroups:\t5 6 \nNStgid:\t7\n",
                          &user),
        0);
    CU_ASSERT(user.uid == 33 && user.gid == 34);
    CU_ASSERT(user.n_groups == 2 && user.groups[0] == 5 && user.groups[1] == 6);

    CU_ASSERT_EQUAL(credentials_parse("\nUid:\t1\t1\nGid:\t1\t1\nGroups:\t5 6", &user), 0);
    CU_ASSERT_EQUAL(user.n_groups, 1);

    CU_ASSERT_EQUAL(credentials_parse("\nUid:\t1\nGid:\t1\t1\nGroups:\n", &user), -EBADMSG);
    CU_ASSERT_EQUAL(credentials_parse("\nUid:\t1\t4294967295\nGid:\t1\t1\nGroups:\n", &user), -EBADMSG);
    CU_ASSERT_EQUAL(credentials_parse("\nUid:\t1\t1\nGid:\t1\t1\n", &user), -EBADMSG);
}

TEST(keys_match_whole)
{
    static const char text[] = "file_mapped 1\ninactive_file 2\nfile 300\nshmem 100\nRssAnon:\t  4 kB\n";
    CU_ASSERT_EQUAL(keyed_get(text, "RssAnon"), 4096);
    CU_ASSERT_EQUAL(keyed_get(text, "mapped"), 0);

    MemoryStat stat;
    memory_stat_parse(text, &stat);
    CU_ASSERT(stat.shared == 100 && stat.cache == 200);
}

static MemoryStat memory_stat_of(const char *text)
{
    MemoryStat stat;
    memory_stat_parse(text, &stat);
    return stat;
}

TEST(anonymous_pages_on_the_file_lists_were_freed)
{
    MemoryStat stat = memory_stat_of("anon 900\nfile 300\nshmem 100\ninactive_file 750\nactive_file 50\n");
    CU_ASSERT(stat.lazy == 600 && stat.anonymous == 300 && stat.cache == 800);

    /* Files that are locked in RAM are on neither list. */
    stat = memory_stat_of("anon 900\nfile 300\ninactive_file 100\nunevictable 200\n");
    CU_ASSERT(stat.lazy == 0 && stat.anonymous == 900);
}

TEST(kernel_memory_is_what_cannot_be_dropped)
{
    CU_ASSERT_EQUAL(memory_stat_of("kernel 9000\nslab_reclaimable 1000\nzswap 2000\nsock 50\n").kernel, 6050);
    CU_ASSERT_EQUAL(memory_stat_of("slab_unreclaimable 700\nslab_reclaimable 1000\n").kernel, 700);
}

TEST(page_tables_count_only_beyond_what_the_memory_needs)
{
    /* A gigabyte, and eight forks that map it. */
    MemoryStat stat =
        memory_stat_of("anon 1073741824\nkernel 19529728\nkernel_stack 131072\npagetables 19398656\n");
    CU_ASSERT_EQUAL(stat.kernel, KIB(128));

    stat = memory_stat_of("anon 1048576\nkernel 104857600\npagetables 104857600\n");
    CU_ASSERT(stat.kernel > MIB(99));
}

TEST(pressure_and_limits)
{
    uint64_t value;
    CU_ASSERT(pressure_parse("some avg10=0.00 total=12\nfull avg10=0.00 total=5\n", &value) == 0 &&
              value == 12);
    CU_ASSERT_EQUAL(pressure_parse("", &value), -EBADMSG);
    CU_ASSERT(limit_parse("max\n", &value) == 0 && value == UNLIMITED);
    CU_ASSERT_EQUAL(limit_parse("", &value), -EBADMSG);
}

TEST(cgroup_paths_of_both_versions)
{
    static const char text[] = "5:name=systemd:/a\n4:cpu,memory:/b:c\n0::/d e\n";
    char path[8];
    CU_ASSERT(cgroup_path_parse(text, "memory", path, sizeof(path)) == 0 && streq(path, "/b:c"));
    CU_ASSERT(cgroup_path_parse(text, "", path, sizeof(path)) == 0 && streq(path, "/d e"));
    CU_ASSERT_EQUAL(cgroup_path_parse(text, "mem", path, sizeof(path)), -ENOENT);
    CU_ASSERT_EQUAL(cgroup_path_parse(text, "", path, 4), -ENAMETOOLONG);
}

TEST(names_tell_processes_apart)
{
    static const char java[] = "/usr/bin/java\0-Xmx1g\0-cp\0lib\0-jar\0/srv/shop.jar\0";
    static const char shell[] = "sh\0-c\0secret\0";
    char name[64];

    program_name("terraform-provi", "/x/terraform-provider-aws_v4", name, sizeof(name));
    CU_ASSERT_STRING_EQUAL(name, "terraform-provider-aws_v4");
    script_name("java", java, sizeof(java) - 1, name, sizeof(name));
    CU_ASSERT_STRING_EQUAL(name, "shop.jar");
    script_name("sh", shell, sizeof(shell) - 1, name, sizeof(name));
    CU_ASSERT_STRING_EQUAL(name, "");
}

TEST(a_command_line_loses_its_padding)
{
    static const char retitled[] = "gunicorn: worker\0[shop]  \0\0\0";
    Text arguments = TEXT_FIXED(64);

    text_add_bytes(&arguments, retitled, sizeof(retitled) - 1);
    arguments_flatten(&arguments);
    CU_ASSERT_STRING_EQUAL(arguments.data, "gunicorn: worker [shop]");
    CU_ASSERT_EQUAL(arguments.length, strlen(arguments.data));
}
