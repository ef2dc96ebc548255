#include "sources/adopt/scope.h"

#include <fcntl.h>
#include <unistd.h>

#include "engine/state-file.h"
#include "linux/cgroup/own-base.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/timer.h"

#define POLL_USEC MSEC(50)
#define START_TIMEOUT_USEC SECONDS(30)
#define RETRY_USEC SECONDS(2)
#define ADOPT_SCOPE_SLICE "system.slice"

static CgroupPath adopt_scope_base(const AdoptScope *scope)
{
    CgroupPath base;
    snprintf(base.text, sizeof(base.text), "/" ADOPT_SCOPE_SLICE "/" ADOPT_SCOPE_PREFIX "%s.scope",
             scope->workload->policy->name);
    return base;
}

static void placeholder_stop(AdoptScope *scope)
{
    if (scope->placeholder > 0) {
        child_end(&scope->workload->engine->children, scope->placeholder);
        fd_close(scope->placeholder_fd);
    }
    scope->placeholder = 0;
    timer_arm(scope->timer, NEVER);
    scope->requested = false;
    bus_call_cancel(&scope->call);
}

static int adopt_scope_give_up(AdoptScope *scope, const char *why)
{
    placeholder_stop(scope);
    scope->changed(scope, NULL, why);
    return 0;
}

/* Somebody stopped the scope. */
static void on_placeholder_exit(int status, void *userdata)
{
    AdoptScope *scope = userdata;
    scope->placeholder = 0;
    fd_close(scope->placeholder_fd);
    adopt_scope_give_up(scope, status == EXIT_NOT_FOUND ? "cannot run 'cat'" : "its scope was stopped");
    if (status != EXIT_NOT_FOUND)
        timer_arm(scope->timer, now_usec() + RETRY_USEC);
}

static int placeholder_start(AdoptScope *scope)
{
    Children *children = &scope->workload->engine->children;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    _cleanup_close_ int input = ends[0], output = ends[1];

    pid_t pid = fork();
    if (pid == 0) {
        dup2(input, STDIN_FILENO);
        children_restore(children);
        execlp("cat", "cat", NULL);
        _exit(EXIT_NOT_FOUND);
    }
    int r = pid < 0 ? -errno : child_watch(children, pid, on_placeholder_exit, scope);
    if (r < 0)
        return r;

    scope->placeholder = pid;
    scope->placeholder_fd = TAKE_FD(output);
    scope->deadline_usec = now_usec() + START_TIMEOUT_USEC;
    return 0;
}

static int request_start(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const AdoptScope *scope = CONTAINER_OF(call, AdoptScope, call);
    CgroupPath base = adopt_scope_base(scope);
    return manager_request_new(connection, ret, "StartTransientUnit", "ssa(sv)a(sa(sv))",
                               strrchr(base.text, '/') + 1, "fail", 6, "Description", "s",
                               "Processes that memgov has adopted", "Slice", "s", ADOPT_SCOPE_SLICE,
                               "Delegate", "b", 1, "TasksMax", "t", UINT64_MAX, "CollectMode", "s",
                               "inactive-or-failed", "PIDs", "au", 1, (uint32_t)scope->placeholder, 0);
}

static void on_started(BusCall *call, _unused_ sd_bus_message *reply, const sd_bus_error *error)
{
    AdoptScope *scope = CONTAINER_OF(call, AdoptScope, call);

    /* The previous scope of this name may still be stopping. */
    if (sd_bus_error_has_name(error, SYSTEMD_NAME ".UnitExists"))
        scope->requested = false;
    else if (error)
        adopt_scope_give_up(scope, bus_error_text(error));
}

static void scope_request(AdoptScope *scope)
{
    Bus *bus = &scope->workload->engine->bus;
    scope->requested = bus_is_connected(bus);
    if (scope->requested)
        bus_call(bus, &scope->call, request_start, on_started);
}

/* A scope that is there already holds the workers of an earlier daemon. */
static bool placeholder_enter(AdoptScope *scope, const char *base)
{
    char events[64];
    CgroupPath now, leader = cgroup_child(base, SUBTREE_NAME "/" SUBTREE_LEADER);
    if (proc_cgroup_read(scope->placeholder, "", now.text, sizeof(now.text)) == 0 && streq(now.text, base))
        return true;
    if (scope->requested)
        return false;

    if (cgroup_read(base, "cgroup.events", events, sizeof(events)) > 0 && keyed_get(events, "populated") > 0)
        return cgroup_attach(leader.text, scope->placeholder) == 0 ||
               cgroup_attach(base, scope->placeholder) == 0;
    scope_request(scope);
    return false;
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    AdoptScope *scope = userdata;
    const char *missing = cgroup_prepare();
    int r = missing || scope->placeholder > 0 ? 0 : placeholder_start(scope);
    if (missing || r < 0)
        return adopt_scope_give_up(scope, missing ? missing : strerror(-r));

    CgroupPath base = adopt_scope_base(scope), top = cgroup_child(base.text, SUBTREE_NAME);
    if (!placeholder_enter(scope, base.text)) {
        if (now_usec() >= scope->deadline_usec)
            return adopt_scope_give_up(scope, "systemd gave no scope");
        timer_arm(timer, now_usec() + POLL_USEC);
        return 0;
    }

    r = mark_write(scope->workload->policy->name, top.text);
    if (r >= 0)
        r = subtree_build(top.text);
    if (r < 0)
        return adopt_scope_give_up(scope, strerror(-r));
    scope->changed(scope, top.text, NULL);
    return 0;
}

/* A script may mount the cgroups after the daemon has started, so a failure is not final. */
static int on_timer_without_systemd(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    AdoptScope *scope = userdata;
    const char *name = scope->workload->policy->name;
    CgroupPath top = own_base_top(name);
    Text why_not = TEXT_FIXED(256);
    if (own_base_build(top.text, &why_not) >= 0) {
        int r = mark_write(name, top.text);
        if (r < 0)
            workload_warn_ratelimited(
                scope->workload, REASON_FAILED, r,
                "'memgov release' will miss its cgroups: cannot write to " RUNTIME_DIRECTORY);
        scope->changed(scope, top.text, NULL);
        return 0;
    }

    if (problems_find(scope->workload->problems, REASON_NO_ENFORCEMENT, NULL))
        workload_raise_unenforced(scope->workload, why_not.data);
    else
        scope->changed(scope, NULL, why_not.data);
    timer_arm(timer, now_usec() + RETRY_USEC);
    return 0;
}

static void on_connected(BusUser *user)
{
    AdoptScope *scope = CONTAINER_OF(user, AdoptScope, bus_user);
    bus_call_cancel(&scope->call);
    scope->requested = false;
}

int adopt_scope_open(AdoptScope *scope)
{
    Engine *engine = scope->workload->engine;
    int r = timer_new(engine->event, init_is_systemd() ? on_timer : on_timer_without_systemd, scope,
                      &scope->timer);
    if (r < 0)
        return r;

    scope->bus_user.connected = on_connected;
    bus_join(&engine->bus, &scope->bus_user);
    timer_arm(scope->timer, 0);
    return 0;
}

void adopt_scope_close(AdoptScope *scope)
{
    if (!scope->timer)
        return;

    placeholder_stop(scope);
    mark_remove(scope->workload->policy->name);
    bus_leave(&scope->workload->engine->bus, &scope->bus_user);
    scope->timer = sd_event_source_disable_unref(scope->timer);
}
