#include "engine/lock-client.h"

#include <sys/socket.h>

#include "base/strv.h"
#include "engine/workload.h"
#include "linux/file.h"

#define KEY "recycle.lock_command"
#define RETRY_MIN_USEC SECONDS(1) /* after the command has failed; it doubles */
#define RETRY_MAX_USEC MINUTES(1)
#define WAIT_TURNS_MAX 2 /* of the longest kind; a longer wait is a problem */

static void use_send(LockClient *client, LockUse use)
{
    if (client->socket && (use.is_down != client->use.is_down || use.leaving != client->use.leaving) &&
        send(sd_event_source_get_io_fd(client->socket), &use, sizeof(use), MSG_NOSIGNAL) > 0)
        client->use = use;
}

void lock_client_done(Workload *workload)
{
    LockClient *client = &workload->lock;
    children_disown(&workload->engine->children, client);
    bus_call_cancel(&client->scope_call);
    client->socket = sd_event_source_disable_unref(client->socket);
    client->use = (LockUse){ 0 };
}

static void lock_release(Workload *workload)
{
    use_send(&workload->lock, (LockUse){ 0 });
    lock_client_done(workload);
}

/* `status` is the command's, or a negative errno. */
static void lock_fail(Workload *workload, int status)
{
    LockClient *client = &workload->lock;
    RecycleLock *lock = &workload->governor.recycle.lock;
    client->retry_wait_usec = CLAMP(2 * client->retry_wait_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
    client->retry_usec = now_usec() + client->retry_wait_usec;

    Text how = TEXT_FIXED(128);
    hook_end_describe(status, &how);

    if (lock->granted_usec > 0)
        workload_report(workload, &(Decision){ ACTION_WARN, REASON_LOCK_LOST, .detail = how.data }, NULL);
    else
        workload_raise(
            workload,
            &(Problem){ REASON_HOOK_FAILED, KEY,
                        .fix =
                            "run it by hand: it must print a line once it has the lock, and keep running" },
            KEY " %s, so workers are recycled only when they cannot wait", how.data);
    lock->granted_usec = 0;
    lock_client_done(workload);
    workload_wake(workload);
}

static void on_keeper_exit(int status, void *userdata)
{
    lock_fail(CONTAINER_OF(userdata, Workload, lock), status);
}

static int on_granted(sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    Workload *workload = userdata;
    char byte;
    if (recv(fd, &byte, 1, 0) > 0) {
        workload->governor.recycle.lock.granted_usec = now_usec();
        workload_clear(workload, REASON_HOOK_FAILED, KEY);
        workload_wake(workload);
    }
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int scope_request(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const LockClient *client = CONTAINER_OF(call, LockClient, scope_call);
    return manager_request_new(connection, ret, "StartTransientUnit", "ssa(sv)a(sa(sv))",
                               short_text("mg-lock-%d.scope", client->keeper).text, "fail", 3, "Description",
                               "s", "A lock that memgov holds for a recycle", "CollectMode", "s",
                               "inactive-or-failed", "PIDs", "au", 1, (uint32_t)client->keeper, 0);
}

static void on_scope_started(BusCall *call, _unused_ sd_bus_message *reply, const sd_bus_error *error)
{
    Workload *workload = CONTAINER_OF(call, Workload, lock.scope_call);
    if (error)
        workload_warn_ratelimited(workload, REASON_FAILED, 0,
                                  KEY " gets no scope, so it would end with the daemon: %s",
                                  bus_error_text(error));
}

static int keeper_start(Workload *workload)
{
    Engine *engine = workload->engine;
    LockClient *client = &workload->lock;
    const Policy *policy = workload->policy;
    _cleanup_(strv_freep) char **variables = NULL;
    int fd = -1, r = hook_variables_make(
                     workload, &(Decision){ .reason = REASON_LOCK, .bytes = workload->governor.sample.used },
                     &variables);
    if (r < 0)
        return r;

    /* When a service's main process dies, systemd ends the rest of it. So the keeper gets a scope of its own.
     */
    LockKeeperSetup setup = {
        .command = policy->recycle.lock_command,
        .ready_command = policy->recycle.ready_command,
        .variables = variables,
        .exit_usec = policy->recycle.grace_usec,
        .replace_usec = policy->recycle.replace_timeout_usec,
        .awaits_scope = engine->is_daemon && getenv("INVOCATION_ID") && bus_is_connected(&engine->bus),
    };
    client->turn = workload->governor.recycle.lock.turn;
    client->keeper = lock_keeper_start(&engine->children, &setup, &fd);
    r = client->keeper < 0 ? client->keeper
                           : engine_watch_fd(engine, fd, EPOLLIN, on_granted, workload, &client->socket);
    if (r >= 0)
        r = child_watch(&engine->children, client->keeper, on_keeper_exit, client);
    if (r >= 0 && setup.awaits_scope)
        bus_call(&engine->bus, &client->scope_call, scope_request, on_scope_started);
    return r;
}

static LockUse use_of(const Recycle *recycle)
{
    LockUse use = { .is_down = recycle->lock.in_use };
    ARRAY_FOREACH(replacement, recycle->replacements, recycle->n_replacements)
        if (replacement->old_worker && !replacement->closed)
            use.leaving = replacement->pid;
    return use;
}

/* A client such as etcdctl waits for ever for a service that is down. */
static void wait_review(Workload *workload)
{
    const Policy *policy = workload->policy;
    const RecycleLock *lock = &workload->governor.recycle.lock;
    uint64_t turn_usec = more_by(policy->recycle.grace_usec, policy->recycle.replace_timeout_usec);
    uint64_t waited_usec = less_by(workload->governor.sample.now_usec, lock->asked_usec);
    if (lock->granted_usec == 0 && workload->lock.retry_wait_usec == 0 &&
        waited_usec / WAIT_TURNS_MAX > turn_usec)
        workload_raise(workload,
                       &(Problem){ REASON_HOOK_FAILED, KEY,
                                   .fix = "see whether the lock service is up, and who holds the lock" },
                       KEY " has not got the lock in %s, so workers are recycled only when they cannot wait",
                       format_time(waited_usec).text);
}

void lock_client_step(Workload *workload)
{
    LockClient *client = &workload->lock;
    const Recycle *recycle = &workload->governor.recycle;
    if (client->socket && client->turn != recycle->lock.turn) {
        client->retry_wait_usec = 0;
        lock_release(workload);
    }
    if (recycle->lock.turn == 0)
        return;

    if (!client->socket && workload->governor.sample.now_usec < client->retry_usec) {
        workload_wake_by(workload, client->retry_usec);
    } else if (!client->socket) {
        int r = keeper_start(workload);
        if (r < 0)
            lock_fail(workload, r);
    }
    wait_review(workload);
    use_send(client, use_of(recycle));
}

void lock_client_policy_changed(Workload *workload)
{
    workload->lock.retry_usec = workload->lock.retry_wait_usec = 0;
    workload_clear(workload, REASON_HOOK_FAILED, KEY);
    if (workload->governor.recycle.lock.granted_usec == 0)
        lock_release(workload);
}
