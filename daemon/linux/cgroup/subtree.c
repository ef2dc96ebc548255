#include "linux/cgroup/subtree.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/cgroup/own-base.h"
#include "linux/file.h"

/* Processes may fork while they are moved. */
#define MOVE_ROUNDS 20
#define EMPTY_ROUNDS 2

#define PAUSE_USEC 5000
#define EXIT_WAIT_USEC MSEC(250)
/* Anybody who can read the base can lock it, so a run does not wait for ever. */
#define LOCK_WAIT_USEC SECONDS(5)
/* On `top`, so that it outlives a crash: the child of the base that the processes came from. */
#define HOME_ATTRIBUTE "user.memgov.home"

bool subtree_owns_base(const char *top)
{
    return streq(basename(top), SUBTREE_NAME);
}

CgroupPath subtree_base(const char *top)
{
    CgroupPath base;
    size_t length = (size_t)(basename(top) - top);
    string_copy(base.text, CLAMP(length, 2, sizeof(base.text)), top);
    return base;
}

/* Keeps two runs from building and dismantling in one base at once. Closing the descriptor unlocks. */
static int base_lock(const char *top, uint64_t wait_usec)
{
    if (subtree_owns_base(top))
        return -EBADF;

    _cleanup_close_ int fd =
        open(cgroup_file(subtree_base(top).text, "").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    for (uint64_t deadline = now_usec() + wait_usec; flock(fd, LOCK_EX | LOCK_NB) < 0; usleep(PAUSE_USEC))
        if (now_usec() >= deadline)
            return -EBUSY;
    return TAKE_FD(fd);
}

static int members_move(const char *from, const char *to)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = cgroup_pids(from, &pids);
    ARRAY_FOREACH(pid, pids.items, pids.n) {
        int moved = cgroup_attach(to, *pid);
        if (moved < 0 && moved != -ESRCH)
            r = moved;
    }
    return r;
}

static int memory_enable(const char *base, const char *destination)
{
    int r = cgroup_write(base, "cgroup.subtree_control", "+memory");
    for (int round = 0; r == -EBUSY && round < MOVE_ROUNDS; round++) {
        r = members_move(base, destination);
        if (r == 0)
            r = cgroup_write(base, "cgroup.subtree_control", "+memory");
    }
    return r;
}

static int subtree_make(const char *top)
{
    _cleanup_close_ _unused_ int lock = base_lock(top, LOCK_WAIT_USEC);
    CgroupPath base = subtree_base(top), leader = cgroup_child(top, SUBTREE_LEADER);
    CgroupPath destination = subtree_owns_base(top) ? leader : cgroup_child(base.text, SUBTREE_OUTSIDE);

    int r = cgroup_create(top);
    if (r == 0)
        r = cgroup_create(leader.text);
    if (r == 0 && !cgroup_has_memory(base.text, "cgroup.subtree_control")) {
        r = cgroup_create(destination.text);
        if (r == 0)
            r = memory_enable(base.text, destination.text);
    }
    return r < 0 ? r : cgroup_write(top, "cgroup.subtree_control", "+memory");
}

int subtree_build(const char *top)
{
    int r = subtree_make(top);
    if (r < 0)
        subtree_try_dismantle(top);
    return r;
}

/* Whether the base has a child other than `own`, `subgroup`, SUBTREE_OUTSIDE and SUBTREE_CONTROL. */
static bool base_has_others(const char *base, const char *own, const char *subgroup)
{
    _cleanup_(strv_freep) char **names = NULL;
    cgroup_children(base, &names);
    STRV_FOREACH(name, names)
        if (!streq(*name, own) && !streq(*name, subgroup) && !streq(*name, SUBTREE_OUTSIDE) &&
            !streq(*name, SUBTREE_CONTROL))
            return true;
    return false;
}

bool subtree_base_is_taken(const char *base, const char *subgroup)
{
    return base_has_others(base, SUBTREE_NAME, subgroup) ||
           (subgroup[0] && base_has_others(cgroup_child(base, subgroup).text, "", ""));
}

int subtree_take_subgroup(const char *top, const char *subgroup)
{
    CgroupPath home = cgroup_child(subtree_base(top).text, subgroup),
               leader = cgroup_child(top, SUBTREE_LEADER);
    int r =
        setxattr(cgroup_file(top, "").text, HOME_ATTRIBUTE, subgroup, strlen(subgroup), 0) < 0 ? -errno : 0;
    char pids[32];
    for (int round = 0;
         r >= 0 && round < MOVE_ROUNDS && cgroup_read(home.text, "cgroup.procs", pids, sizeof(pids)) > 0;
         round++)
        r = members_move(home.text, leader.text);
    if (r < 0)
        subtree_dismantle(top);
    return r;
}

/* Where the processes were before `top` was built. */
static CgroupPath subtree_home(const char *top)
{
    char name[NAME_MAX + 1] = "";
    CgroupPath base = subtree_base(top);
    if (getxattr(cgroup_file(top, "").text, HOME_ATTRIBUTE, name, NAME_MAX) <= 0 || strchr(name, '/') ||
        streq(name, ".."))
        return base;
    return access(cgroup_file(base.text, name).text, F_OK) == 0 ? cgroup_child(base.text, name) : base;
}

int subtree_share_cpu(const char *top)
{
    if (subtree_owns_base(top))
        cgroup_write(subtree_base(top).text, "cgroup.subtree_control", "+cpu");
    return cgroup_write(top, "cgroup.subtree_control", "+cpu");
}

/* Keeps the first error. A group or a file that is not there has nothing to undo. */
static void error_keep(int *first, int r)
{
    if (*first == 0 && r < 0 && r != -ENOENT && r != -ENODEV)
        *first = r;
}

static int cpu_disable(const char *path)
{
    /* EINVAL: this kernel has no CPU controller. */
    int r = cgroup_write(path, "cgroup.subtree_control", "-cpu");
    return r == -EINVAL ? 0 : r;
}

int subtree_lift(const char *top)
{
    _cleanup_(strv_freep) char **names = NULL;
    int r = 0;
    error_keep(&r, cgroup_write_limit(top, "memory.high", UNLIMITED));
    error_keep(&r, cgroup_children(top, &names));
    STRV_FOREACH(name, names) {
        CgroupPath path = cgroup_child(top, *name);
        error_keep(&r, cgroup_write_limit(path.text, "memory.high", UNLIMITED));
        error_keep(&r, cgroup_write_limit(path.text, "memory.low", 0));
        error_keep(&r, cgroup_write(path.text, "cgroup.freeze", "0"));
    }
    error_keep(&r, cgroup_write_limit(top, "memory.low", 0));
    if (base_is_own(subtree_base(top).text))
        error_keep(&r, cgroup_write_limit(subtree_base(top).text, "memory.low", 0));
    error_keep(&r, cpu_disable(top));
    if (subtree_owns_base(top))
        error_keep(&r, cpu_disable(subtree_base(top).text));
    return r;
}

static int group_empty_and_remove(const char *path, const char *destination)
{
    int r = cgroup_remove(path);
    for (int round = 0; r == -EBUSY && round < EMPTY_ROUNDS; round++) {
        members_move(path, destination);
        r = cgroup_remove(path);
    }
    return r;
}

static int own_base_remove(const char *base)
{
    int r = 0;
    if (base_is_own(base))
        error_keep(&r, group_empty_and_remove(base, "/"));
    return r;
}

/* One attempt, which can be repeated. A write that fails shows in a group that cannot be removed. */
static int groups_remove(const char *top)
{
    CgroupPath base = subtree_base(top), outside = cgroup_child(base.text, SUBTREE_OUTSIDE);
    if (access(cgroup_file(top, "").text, F_OK) < 0)
        return errno == ENOENT ? own_base_remove(base.text) : -errno;

    bool has_outside = access(cgroup_file(outside.text, "").text, F_OK) == 0;
    bool restore = subtree_owns_base(top) || (has_outside && !base_has_others(base.text, basename(top), ""));
    cgroup_write(top, "cgroup.subtree_control", "-memory");
    if (restore)
        cgroup_write(base.text, "cgroup.subtree_control", "-memory");

    _cleanup_(strv_freep) char **names = NULL;
    int r = 0;
    cgroup_children(top, &names);
    STRV_FOREACH(name, names)
        error_keep(&r,
                   group_empty_and_remove(cgroup_child(top, *name).text,
                                          has_outside && !restore ? outside.text : subtree_home(top).text));
    if (restore && has_outside)
        error_keep(&r, group_empty_and_remove(outside.text, base.text));
    if (r == 0)
        error_keep(&r, cgroup_remove(top));
    return r < 0 ? r : own_base_remove(base.text);
}

int subtree_try_dismantle(const char *top)
{
    subtree_lift(top);
    _cleanup_close_ int lock = base_lock(top, 0);
    return lock == -EBUSY ? lock : groups_remove(top);
}

int subtree_dismantle(const char *top)
{
    subtree_lift(top);
    _cleanup_close_ _unused_ int lock = base_lock(top, LOCK_WAIT_USEC);
    int r = groups_remove(top);
    for (uint64_t deadline = now_usec() + EXIT_WAIT_USEC; r == -EBUSY && now_usec() < deadline;) {
        usleep(PAUSE_USEC);
        r = groups_remove(top);
    }
    return r;
}

bool subtree_is_built(const char *top)
{
    return cgroup_has_memory(top, "cgroup.subtree_control");
}
