#include "cmd/run/cgroup-setup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/systemd/scope.h"

static bool cgroup_is_writable(const char *path)
{
    return faccessat(AT_FDCWD, cgroup_file(path, "cgroup.subtree_control").text, W_OK, AT_EACCESS) == 0;
}

static int cgroup_setup_build(const char *base, const char *name, pid_t pid, CgroupPath *ret_top,
                              Text *why_not)
{
    if (!cgroup_has_memory(base, "cgroup.controllers")) {
        text_addf(why_not, "the memory controller is not delegated to %s", base);
        return -EOPNOTSUPP;
    }

    *ret_top = cgroup_child(base, name);
    int r = subtree_build(ret_top->text);
    if (r >= 0)
        r = cgroup_attach(cgroup_child(ret_top->text, SUBTREE_LEADER).text, pid);
    if (r < 0) {
        subtree_dismantle(ret_top->text);
        text_addf(why_not, "cannot make cgroups in %s: %s", base, strerror(-r));
    }
    return r;
}

/* systemd removes an empty scope with its OOM kill counters, so the placeholder stays in it. */
static int cgroup_setup_in_scope(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret_top,
                                 Text *why_not)
{
    CgroupPath scope;
    int r = scope_start(pid, placeholder, workload, &scope, why_not);
    if (r >= 0)
        r = cgroup_setup_build(scope.text, SUBTREE_NAME, pid, ret_top, why_not);
    if (r < 0)
        return r;

    CgroupPath outside = cgroup_child(scope.text, SUBTREE_OUTSIDE);
    if (cgroup_create(outside.text) == 0)
        cgroup_attach(outside.text, placeholder);
    return 0;
}

int cgroup_setup_prepare(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret_top,
                         Text *why_not)
{
    CgroupPath own;
    const char *missing = cgroup_prepare();
    if (!missing && proc_cgroup_read(0, "", own.text, sizeof(own.text)) < 0)
        missing = "memgov is in no cgroup v2 group";
    /* Moving the command to another cgroup would hide it from the outer memgov. */
    if (!missing && (fnmatch("*/" SUBTREE_NAME "*/" SUBTREE_LEADER, own.text, 0) == 0 ||
                     fnmatch("*/" SUBTREE_NAME "*/" SUBTREE_WORKER "*", own.text, 0) == 0))
        missing = "another memgov governs this one's cgroup";
    if (missing) {
        text_add(why_not, missing);
        return -EOPNOTSUPP;
    }

    /* Another `memgov run` in the same cgroup has moved this process to SUBTREE_OUTSIDE. */
    if (fnmatch("*/" SUBTREE_OUTSIDE, own.text, 0) == 0)
        own = subtree_base(own.text);

    if (cgroup_is_writable(own.text) && (sd_booted() <= 0 || cgroup_is_delegated(own.text))) {
        char name[32];
        snprintf(name, sizeof(name), SUBTREE_NAME "-%d", getpid());
        return cgroup_setup_build(own.text, name, pid, ret_top, why_not);
    }
    if (sd_booted() <= 0) {
        text_addf(why_not, "there is no systemd, and cgroup %s is not writable", own.text);
        return -EACCES;
    }

    return cgroup_setup_in_scope(pid, placeholder, workload, ret_top, why_not);
}
