#include "engine/state-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linux/file.h"

#define MARKS_DIRECTORY RUNTIME_DIRECTORY "/cgroups"
#define POOLS_DIRECTORY RUNTIME_DIRECTORY "/pools"
#define POOL_HEADER "memgov-pool 1\n"
#define CGROUP_HEADER "memgov-cgroup 1\n"
#define LIMIT_HEADER "memgov-limit 1\n"

void cgroup_mark_format(const char *top, Text *out)
{
    text_addf(out, CGROUP_HEADER "%s\n", top);
}

const char *cgroup_mark_parse(char *text)
{
    size_t length = strlen(text);
    if (!startswith(text, CGROUP_HEADER "/") || text[length - 1] != '\n')
        return NULL;

    text[length - 1] = '\0';
    return text + strlen(CGROUP_HEADER);
}

void limit_mark_format(const LimitMark *mark, Text *out)
{
    text_addf(out,
              LIMIT_HEADER "original %" PRIu64 "\nours %" PRIu64 "\nformer %" PRIu64 "\nhad_drop_in %d\n",
              mark->original, mark->ours, mark->former, mark->had_drop_in);
}

int limit_mark_parse(const char *text, LimitMark *ret)
{
    *ret = (LimitMark){ .had_drop_in = keyed_get(text, "had_drop_in") > 0 };
    bool whole = startswith(text, LIMIT_HEADER) && keyed_find(text, "original", &ret->original) &&
                 keyed_find(text, "ours", &ret->ours) && keyed_find(text, "former", &ret->former);
    return whole ? 0 : -EBADMSG;
}

void pool_mark_format(const PoolMark *mark, Text *out)
{
    text_addf(out,
              POOL_HEADER "leader %" PRIu64 "\nstart_ticks %" PRIu64 "\nfull %" PRIu64
                          "\nunreplaced_usec %" PRIu64 "\n",
              mark->leader, mark->start_ticks, mark->full, mark->unreplaced_usec);
}

int pool_mark_parse(const char *text, PoolMark *ret)
{
    bool whole = startswith(text, POOL_HEADER) && keyed_find(text, "leader", &ret->leader) &&
                 keyed_find(text, "start_ticks", &ret->start_ticks) && keyed_find(text, "full", &ret->full) &&
                 keyed_find(text, "unreplaced_usec", &ret->unreplaced_usec);
    return whole ? 0 : -EBADMSG;
}

int daemon_lock_take(void)
{
    mkdir(RUNTIME_DIRECTORY, 0755);
    _cleanup_close_ int fd = open(DAEMON_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    return lockf(fd, F_TLOCK, 0) < 0 ? -EBUSY : TAKE_FD(fd);
}

bool daemon_is_running(void)
{
    _cleanup_close_ int fd = open(DAEMON_LOCK, O_RDWR | O_CLOEXEC);
    return fd >= 0 && lockf(fd, F_TEST, 0) < 0;
}

static int lock_holder(int fd)
{
    struct flock lock = { .l_type = F_WRLCK };
    if (fcntl(fd, F_GETLK, &lock) < 0)
        return -errno;
    return lock.l_type == F_UNLCK || lock.l_pid <= 0 ? -ESRCH : lock.l_pid;
}

int daemon_signal(int signal)
{
    _cleanup_close_ int fd = open(DAEMON_LOCK, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ESRCH : -errno;

    ProcStat stat;
    int pid = lock_holder(fd), r = pid < 0 ? pid : proc_stat_read(pid, &stat);
    if (r < 0)
        return r;
    return lock_holder(fd) == pid ? process_signal(pid, stat.start_ticks, -1, signal) : -ESRCH;
}

static int mark_store(const char *directory, const char *name, const Text *text)
{
    mkdir(RUNTIME_DIRECTORY, 0755);
    mkdir(directory, 0755);
    return file_replace(cgroup_child(directory, name).text, text->data, text->length, 0644);
}

int mark_write(const char *workload, const char *top)
{
    Text text = TEXT_FIXED(CGROUP_MARK_SIZE);
    cgroup_mark_format(top, &text);
    return mark_store(MARKS_DIRECTORY, workload, &text);
}

void mark_remove(const char *workload)
{
    unlink(cgroup_child(MARKS_DIRECTORY, workload).text);
}

int marks_visit(void (*visit)(const char *workload, const char *top, void *userdata), void *userdata)
{
    _cleanup_closedir_ DIR *directory = opendir(MARKS_DIRECTORY);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;

    int error = 0;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char text[CGROUP_MARK_SIZE];
        int r = file_read_small(dirfd(directory), entry->d_name, text, sizeof(text));
        if (r < 0 && r != -EISDIR && r != -ENOENT)
            error = r;
        const char *top = cgroup_mark_parse(text);
        if (top)
            visit(entry->d_name, top, userdata);
    }
    return error;
}

int pool_mark_write(const char *unit, const PoolMark *mark)
{
    if (mark->full == 0 && mark->unreplaced_usec == 0)
        return unlink(cgroup_child(POOLS_DIRECTORY, unit).text) < 0 && errno != ENOENT ? -errno : 0;

    Text text = TEXT_FIXED(POOL_MARK_SIZE);
    pool_mark_format(mark, &text);
    return mark_store(POOLS_DIRECTORY, unit, &text);
}

PoolMark pool_mark_read(const char *unit, pid_t leader, uint64_t start_ticks)
{
    char text[POOL_MARK_SIZE];
    PoolMark stored;
    bool fits =
        file_read_small(AT_FDCWD, cgroup_child(POOLS_DIRECTORY, unit).text, text, sizeof(text)) >= 0 &&
        pool_mark_parse(text, &stored) == 0 && stored.leader == (uint64_t)leader &&
        stored.start_ticks == start_ticks;
    return fits ? stored : (PoolMark){ .leader = (uint64_t)leader, .start_ticks = start_ticks };
}

static const char *const limit_directories[] = {
    [UNIT_MEMORY_MAX] = RUNTIME_DIRECTORY "/limits",
    [UNIT_MEMORY_LOW] = RUNTIME_DIRECTORY "/protections",
};

int limit_mark_write(UnitLimit limit, const char *unit, const LimitMark *mark)
{
    Text text = TEXT_FIXED(LIMIT_MARK_SIZE);
    limit_mark_format(mark, &text);
    return mark_store(limit_directories[limit], unit, &text);
}

void limit_mark_remove(UnitLimit limit, const char *unit)
{
    unlink(cgroup_child(limit_directories[limit], unit).text);
}

int limit_marks_visit(UnitLimit limit, void (*visit)(const char *unit, const LimitMark *mark, void *userdata),
                      void *userdata)
{
    _cleanup_closedir_ DIR *directory = opendir(limit_directories[limit]);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;

    for (struct dirent *entry; (entry = readdir(directory));) {
        char text[LIMIT_MARK_SIZE];
        LimitMark mark;
        file_read_small(dirfd(directory), entry->d_name, text, sizeof(text));
        if (limit_mark_parse(text, &mark) == 0)
            visit(entry->d_name, &mark, userdata);
    }
    return 0;
}

static void existence_note(_unused_ const char *unit, _unused_ const LimitMark *mark, void *userdata)
{
    *(bool *)userdata = true;
}

bool limit_marks_exist(UnitLimit limit)
{
    bool exist = false;
    limit_marks_visit(limit, existence_note, &exist);
    return exist;
}
