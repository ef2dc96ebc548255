#include "linux/pid-file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/file.h"
#include "unit/test.h"

/* Reads a file with this text and mode. Returns the PID, or the error. */
static int pid_of(const char *text, mode_t mode)
{
    char path[] = "/tmp/memgov-pid-XXXXXX";
    PidFile file;
    PidFileFault fault;
    fd_close(mkstemp(path));
    CU_ASSERT_EQUAL(file_replace(path, text, strlen(text), mode), 0);
    int r = pid_file_read(path, &file, &fault);
    unlink(path);
    return r < 0 ? r : file.pid;
}

TEST(a_pid_file_is_read_as_servers_write_it)
{
    CU_ASSERT_EQUAL(pid_of("4211", 0644), 4211);
    CU_ASSERT_EQUAL(pid_of("      4211\r\n", 0600), 4211);
    CU_ASSERT_EQUAL(pid_of("4211\n/var/lib/postgresql\n1700000000\n", 0600), 4211);
    CU_ASSERT_EQUAL(pid_of("", 0644), -ESRCH);
    CU_ASSERT_EQUAL(pid_of("\n", 0644), -ESRCH);

    static const char *const bad[] = { "0", "1", "-1", "42x", "nginx", "4294967298" };
    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        CU_ASSERT_EQUAL(pid_of(*text, 0644), -EPERM);
    CU_ASSERT_EQUAL(pid_of("4211", 0666), -EPERM);
}

static int read_in(const char *directory, const char *name)
{
    Text path = TEXT_FIXED(128);
    PidFile file;
    PidFileFault fault;
    text_addf(&path, "%s//%s", directory, name);
    return pid_file_read(path.data, &file, &fault);
}

TEST(a_pid_file_is_refused_if_another_could_have_been_put_in_its_place)
{
    char directory[] = "/tmp/memgov-pid-XXXXXX";
    CU_ASSERT_PTR_NOT_NULL_FATAL(mkdtemp(directory));
    _cleanup_close_ int at = open(directory, O_PATH), fd = openat(at, "real", O_WRONLY | O_CREAT, 0644);
    CU_ASSERT(fd_write_all(fd, "4211", 4) == 0 && fchmodat(at, ".", 0777, 0) == 0);
    CU_ASSERT(symlinkat("real", at, "link") == 0 && symlinkat(".", at, "here") == 0);
    CU_ASSERT_EQUAL(mkfifoat(at, "fifo", 0644), 0);

    CU_ASSERT_EQUAL(read_in(directory, "real"), 0);
    CU_ASSERT_EQUAL(read_in(directory, "missing/real"), -ESRCH);
    CU_ASSERT_EQUAL(read_in(directory, "link"), -EPERM);
    CU_ASSERT_EQUAL(read_in(directory, "here/real"), -EPERM);
    CU_ASSERT_EQUAL(read_in(directory, "fifo"), -EPERM);
    CU_ASSERT_EQUAL(linkat(at, "real", at, "hard", 0), 0);
    CU_ASSERT_EQUAL(read_in(directory, "hard"), -EPERM);

    static const char *const names[] = { "real", "link", "here", "fifo", "hard" };
    ARRAY_FOREACH(name, names, ELEMENTSOF(names))
        unlinkat(at, *name, 0);
    rmdir(directory);
}

static int verify(PidFile file)
{
    ProcStat stat;
    PidFileFault fault;
    return pid_file_verify(&file, &stat, &fault);
}

TEST(a_pid_file_must_be_newer_than_its_process_and_of_its_user)
{
    uint64_t now = wall_clock_usec();
    pid_t pid = fork();
    if (pid == 0)
        _exit(pause());

    CU_ASSERT_EQUAL(verify((PidFile){ pid, getuid(), now, false }), 0);
    CU_ASSERT_EQUAL(verify((PidFile){ pid, 0, now, false }), 0);
    CU_ASSERT_EQUAL(verify((PidFile){ pid, getuid() + 1, now, false }), -EPERM);
    CU_ASSERT_EQUAL(verify((PidFile){ pid, 0, now - SECONDS(7), true }), -EPERM);

    /* From 1970: on a disk it may be of an earlier boot, but in RAM it was written before the clock was set.
     */
    CU_ASSERT_EQUAL(verify((PidFile){ pid, 0, SECONDS(9), false }), -EPERM);
    CU_ASSERT_EQUAL(verify((PidFile){ pid, 0, SECONDS(9), true }), 0);

    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    CU_ASSERT_EQUAL(verify((PidFile){ pid, 0, now, false }), -ESRCH);
}
