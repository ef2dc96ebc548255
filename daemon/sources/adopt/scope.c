#include "sources/adopt/scope.h"

#include <fcntl.h>
#include <unistd.h>

#include "engine/state-file.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/timer.h"

#define POLL_USEC MSEC(50)
#define PATIENCE_USEC SECONDS(30)
#define RETRY_USEC SECONDS(2)
#define SHELTER_SLICE "system.slice"

static CgroupPath shelter_base(const Shelter *shelter)
{
    CgroupPath base;
    snprintf(base.text, sizeof(base.text), "/" SHELTER_SLICE "/" SHELTER_PREFIX "%s.scope",
             shelter->workload->policy->name);
    return base;
}

static void keeper_stop(Shelter *shelter)
{
    if (shelter->keeper > 0) {
        child_end(&shelter->workload->engine->children, shelter->keeper);
        fd_close(shelter->keeper_fd);
    }
    shelter->keeper = 0;
    timer_arm(shelter->timer, NEVER);
    shelter->requested = false;
    shelter->call = sd_bus_slot_unref(shelter->call);
}

static int shelter_give_up(Shelter *shelter, const char *why)
{
    keeper_stop(shelter);
    shelter->changed(shelter, NULL, why);
    return 0;
}

/* Somebody stopped the scope. */
static void on_keeper_exit(int status, void *userdata)
{
    Shelter *shelter = userdata;
    shelter->keeper = 0;
    fd_close(shelter->keeper_fd);
    shelter_give_up(shelter, status == EXIT_NOT_FOUND ? "cannot run 'cat'" : "its scope was stopped");
    if (status != EXIT_NOT_FOUND)
        timer_arm(shelter->timer, now_usec() + RETRY_USEC);
}

static int keeper_start(Shelter *shelter)
{
    Children *children = &shelter->workload->engine->children;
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
    int r = pid < 0 ? -errno : child_watch(children, pid, on_keeper_exit, shelter);
    if (r < 0)
        return r;

    shelter->keeper = pid;
    shelter->keeper_fd = TAKE_FD(output);
    shelter->deadline_usec = now_usec() + PATIENCE_USEC;
    return 0;
}

static int on_started(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    Shelter *shelter = userdata;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    shelter->call = sd_bus_slot_unref(shelter->call);

    /* The last one may still be on its way out. */
    if (sd_bus_error_has_name(refusal, SYSTEMD_NAME ".UnitExists"))
        shelter->requested = false;
    else if (refusal)
        shelter_give_up(shelter, refusal->message ? refusal->message : refusal->name);
    return 0;
}

static void scope_request(Shelter *shelter, const char *unit)
{
    sd_bus *connection = shelter->workload->engine->bus.connection;
    shelter->requested =
        connection && sd_bus_call_method_async(
                          connection, &shelter->call, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                          "StartTransientUnit", on_started, shelter, "ssa(sv)a(sa(sv))", unit, "fail", 6,
                          "Description", "s", "Processes that memgov has adopted", "Slice", "s",
                          SHELTER_SLICE, "Delegate", "b", 1, "TasksMax", "t", UINT64_MAX, "CollectMode", "s",
                          "inactive-or-failed", "PIDs", "au", 1, (uint32_t)shelter->keeper, 0) >= 0;
}

/* A scope that is there already holds the workers of an earlier daemon. */
static bool keeper_enter(Shelter *shelter, const char *base)
{
    char events[64];
    CgroupPath now, leader = cgroup_child(base, SUBTREE_NAME "/" SUBTREE_LEADER);
    if (proc_cgroup_read(shelter->keeper, "", now.text, sizeof(now.text)) == 0 && streq(now.text, base))
        return true;
    if (shelter->requested)
        return false;

    if (cgroup_read(base, "cgroup.events", events, sizeof(events)) > 0 && keyed_get(events, "populated") > 0)
        return cgroup_attach(leader.text, shelter->keeper) == 0 || cgroup_attach(base, shelter->keeper) == 0;
    scope_request(shelter, strrchr(base, '/') + 1);
    return false;
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Shelter *shelter = userdata;
    const char *missing = cgroup_prepare();
    int r = missing || shelter->keeper > 0 ? 0 : keeper_start(shelter);
    if (missing || r < 0)
        return shelter_give_up(shelter, missing ? missing : strerror(-r));

    CgroupPath base = shelter_base(shelter), top = cgroup_child(base.text, SUBTREE_NAME);
    if (!keeper_enter(shelter, base.text)) {
        if (now_usec() >= shelter->deadline_usec)
            return shelter_give_up(shelter, "systemd gave no scope");
        timer_arm(timer, now_usec() + POLL_USEC);
        return 0;
    }

    r = mark_write(shelter->workload->policy->name, top.text);
    if (r >= 0)
        r = subtree_build(top.text);
    if (r < 0)
        return shelter_give_up(shelter, strerror(-r));
    shelter->changed(shelter, top.text, NULL);
    return 0;
}

static void on_connected(BusUser *user, _unused_ sd_bus *connection)
{
    Shelter *shelter = CONTAINER_OF(user, Shelter, bus_user);
    shelter->call = sd_bus_slot_unref(shelter->call);
    shelter->requested = false;
}

int shelter_open(Shelter *shelter)
{
    Engine *engine = shelter->workload->engine;
    int r = timer_new(engine->event, on_timer, shelter, &shelter->timer);
    if (r < 0)
        return r;

    shelter->bus_user.connected = on_connected;
    bus_join(&engine->bus, &shelter->bus_user);
    timer_arm(shelter->timer, 0);
    return 0;
}

void shelter_close(Shelter *shelter)
{
    if (!shelter->timer)
        return;

    keeper_stop(shelter);
    mark_remove(shelter->workload->policy->name);
    bus_leave(&shelter->workload->engine->bus, &shelter->bus_user);
    shelter->timer = sd_event_source_disable_unref(shelter->timer);
}
