#include "linux/cgroup/own-base.h"

#include <sys/stat.h>

#include "base/strv.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"

CgroupPath own_base_top(const char *workload)
{
    CgroupPath top;
    snprintf(top.text, sizeof(top.text), OWN_BASE_PREFIX "%s/" SUBTREE_NAME, workload);
    return top;
}

bool base_is_own(const char *base)
{
    const char *name = startswith(base, OWN_BASE_PREFIX);
    return name && !strchr(name, '/');
}

/* A container's root is not the kernel's, and so cannot enable a controller while it holds processes. */
static int root_enable_memory(Text *why_not)
{
    int r = cgroup_has_memory("/", "cgroup.subtree_control")
                ? 0
                : cgroup_write("/", "cgroup.subtree_control", "+memory");
    if (r == -EBUSY)
        text_add(why_not, "this container's top cgroup holds processes; start them in a group below it");
    else if (r < 0)
        text_addf(why_not, "cannot turn on the memory controller in " CGROUP_MOUNT ": %s", strerror(-r));
    return r;
}

int own_base_build(const char *top, Text *why_not)
{
    const char *missing = cgroup_prepare();
    if (missing) {
        text_add(why_not, missing);
        return -EOPNOTSUPP;
    }

    int r = root_enable_memory(why_not);
    if (r < 0)
        return r;

    r = cgroup_create(subtree_base(top).text);
    if (r >= 0)
        r = subtree_build(top);
    if (r < 0)
        text_addf(why_not, "cannot make cgroups in " CGROUP_MOUNT ": %s", strerror(-r));
    return r;
}

static bool cgroup_sets_limit(const char *path)
{
    /* What each file begins with while it sets none. A file is missing if its controller is off. */
    static const struct {
        const char *name, *unset;
    } files[] = {
        { "memory.max", "max" }, { "memory.high", "max" },  { "memory.swap.max", "max" },
        { "memory.min", "0\n" }, { "memory.low", "0\n" },   { "pids.max", "max" },
        { "cpu.max", "max" },    { "cpu.weight", "100\n" }, { "cpuset.cpus", "\n" },
        { "cpuset.mems", "\n" }, { "io.max", "\n" },
    };
    ARRAY_FOREACH(file, files, ELEMENTSOF(files)) {
        char text[32];
        if (cgroup_read(path, file->name, text, sizeof(text)) > 0 && !startswith(text, file->unset))
            return true;
    }
    return false;
}

static bool process_is_contained(pid_t pid)
{
    struct stat ours, theirs;
    return stat(proc_path(0, "ns/pid").text, &ours) == 0 &&
           (stat(proc_path(pid, "ns/pid").text, &theirs) < 0 || ours.st_ino != theirs.st_ino);
}

bool own_base_may_take(pid_t pid, const char *cgroup)
{
    _cleanup_(strv_freep) char **children = NULL;
    if (cgroup[0] != '/' || strchr(cgroup + 1, '/') || process_is_contained(pid))
        return false;
    return streq(cgroup, "/") ||
           (!cgroup_sets_limit(cgroup) && cgroup_children(cgroup, &children) == 0 && !children);
}
