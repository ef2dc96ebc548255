#include "control/serve.h"

#include "base/json.h"
#include "control/pauses.h"
#include "control/stats.h"
#include "policy/policy-file.h"

_printf_(2, 3) static int call_refuse(Call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_addv(call->reason, format, arguments);
    va_end(arguments);
    return -EINVAL;
}

/* The PID of any of a worker's processes finds that worker. */
static Worker *worker_find(const Workload *workload, const char *target)
{
    pid_t pid = target_pid(target);
    Member *member = pid > 0 ? workload_find_pid(workload, pid) : NULL;
    if (member)
        return &member->worker;

    WORKER_FOREACH(worker, &workload->governor)
        if ((pid > 0 && worker->pid == pid) || target_is_unit(target, worker->unit) ||
            (worker->container && streq(target, worker->container)))
            return worker;
    return NULL;
}

static int target_find(Call *call)
{
    const char *target = call->request.target;
    call->workload = engine_find(call->engine, target);
    LIST_FOREACH(workload, call->engine->workloads) {
        if (call->workload)
            break;
        call->worker = worker_find(workload, target);
        if (call->worker || target_is_unit(target, workload->policy->match.pool))
            call->workload = workload;
    }
    if (call->workload)
        return 0;

    Text path = TEXT_FIXED(PATH_MAX);
    text_addf(&path, POLICY_DIRECTORY "/%s.ini", target);
    const Problem *problem = problems_find(call->engine->problems, REASON_BAD_POLICY, path.data);
    if (problem)
        return call_refuse(call, "%s; %s", problem->message, problem->fix);
    return call_refuse(call, "no workload, unit or process '%s' is governed", target);
}

static void result_add(Call *call, const Workload *workload, pid_t pid, bool changed, const char *message)
{
    json_object_begin(call->reply, NULL);
    json_add_string(call->reply, "workload", workload->policy->name);
    if (pid > 0)
        json_add_signed(call->reply, "pid", pid);
    json_add_bool(call->reply, "changed", changed);
    json_add_string(call->reply, "message", message);
    json_object_end(call->reply);
}

static bool worker_request(Worker *worker)
{
    bool changed =
        worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING && !worker->recycle.requested;
    worker->recycle.requested |= changed;
    return changed;
}

static int recycle_check(Call *call)
{
    const Workload *workload = call->workload;
    const char *name = workload ? workload->policy->name : NULL;
    if (!workload)
        return call_refuse(call, "recycle needs a target");
    if (!call->worker && !call->request.all)
        return call_refuse(call, "%s is a workload; name one of its workers, or add --all", name);
    if (call->worker && call->request.all)
        return call_refuse(call, "%s is one worker; --all takes a workload", call->request.target);
    if (call->worker && !worker_is_governable(call->worker))
        return call_refuse(call, "%s is %s %s, and is never recycled", call->request.target,
                           call->worker->is_leader ? "the leader of" : "protected in", name);
    pid_t pid = target_pid(call->request.target);
    if (call->worker && pid > 0 && pid != call->worker->pid)
        return call_refuse(call,
                           "%d is only a part of worker %d, which would be recycled as a whole; name that",
                           pid, call->worker->pid);
    if (workload->policy->recycle.method == RECYCLE_NONE)
        return call_refuse(call, "%s has recycle.method = none, so memgov knows no safe way to do that",
                           name);
    Reason blocked = call->worker ? call->worker->sample.blocked : REASON_NONE;
    if (blocked == REASON_NOT_RESTARTABLE || blocked == REASON_AUTO_REMOVE)
        return call_refuse(call, "%s is never recycled: %s", call->request.target,
                           reason_phrase(reason_code(blocked)));
    if (governor_observes(&workload->governor))
        return call_refuse(call, "%s has mode = observe, so memgov changes nothing in it", name);
    if (workload->paused || workload->governor.recycle.paused)
        return call_refuse(call, "recycling is paused in %s; 'memgov resume %s' comes first", name, name);
    return 0;
}

static void recycle_one(Call *call)
{
    pid_t pid = call->worker->pid;
    bool changed = worker_request(call->worker);
    workload_measure_all(call->workload);

    Text text = TEXT_FIXED(512);
    const Worker *worker = call->worker = worker_find(call->workload, call->request.target);
    text_addf(&text, "worker %d: ", pid);
    if (worker)
        worker_next_action(&call->workload->governor, worker, &text);
    else
        text_add(&text, "it is gone");
    result_add(call, call->workload, pid, changed, text.data);
}

static void recycle_all(Call *call)
{
    size_t n = 0;
    WORKER_FOREACH(worker, &call->workload->governor)
        n += worker_request(worker);
    workload_measure_all(call->workload);

    Text text = TEXT_FIXED(128);
    text_addf(&text, "%zu worker%s will be recycled, at most %zu at a time", n, n == 1 ? "" : "s",
              recycle_concurrency(&call->workload->governor));
    result_add(call, call->workload, 0, n > 0, text.data);
}

static int call_recycle(Call *call)
{
    int r = recycle_check(call);
    if (r == 0)
        (call->worker ? recycle_one : recycle_all)(call);
    return r;
}

static void pause_set(Workload *workload, bool paused, const char *detail)
{
    Decision decision = { ACTION_HOLD, REASON_PAUSED, .detail = detail };
    if (!paused) {
        decision = (Decision){ ACTION_START, REASON_RESUMED, .detail = detail };
        recycle_resume(&workload->governor);
        workload->governor.paused_limits.usec = 0;
    }
    workload->paused = paused;
    workload_report(workload, &decision, NULL);
}

/* A pause is also the way to take back a 'recycle --all'. Returns how many were waiting. */
static size_t requests_drop(Workload *workload)
{
    size_t n = 0;
    WORKER_FOREACH(worker, &workload->governor)
        if (worker->recycle.requested && worker->recycle.phase == PHASE_RUNNING) {
            worker->recycle.requested = false;
            n++;
        }
    return n;
}

static int pause_one(Call *call, Workload *workload, bool paused)
{
    static const char *const messages[2][2] = {
        { "was not paused", "acting again" },
        { "was paused already", "paused: watching, but not acting, until 'memgov resume'" },
    };

    int r = 0;
    if (call->lasting && !paused)
        r = pause_remove(workload->policy->name);
    else if (call->lasting && !workload->paused)
        r = pause_store(workload->policy->name, &workload->governor);
    if (r < 0)
        return call_refuse(call, "cannot store the pause of %s: %s", workload->policy->name, strerror(-r));

    bool changed = workload->paused != paused || (!paused && workload->governor.recycle.paused);
    size_t n_dropped = paused ? requests_drop(workload) : 0;
    Text detail = TEXT_FIXED(128), message = TEXT_FIXED(192);
    text_add(&detail, "the operator asked for it");
    text_add(&message, messages[paused][changed]);
    if (n_dropped > 0) {
        text_addf(&detail, "; requested recycles called off: %zu", n_dropped);
        text_addf(&message, "; requested recycles called off: %zu", n_dropped);
    }
    if (changed) {
        pause_set(workload, paused, detail.data);
        workload_measure_all(workload);
    }
    result_add(call, workload, 0, changed, message.data);
    return 0;
}

static int call_pause(Call *call)
{
    if (call->worker)
        return call_refuse(call, "%s is only a part of the workload %s; name that", call->request.target,
                           call->workload->policy->name);
    if (!call->workload && !call->request.all)
        return call_refuse(call, "name a workload, or ask for all");

    int r = 0;
    LIST_FOREACH(workload, call->engine->workloads)
        if (r == 0 && (!call->workload || call->workload == workload))
            r = pause_one(call, workload, call->request.verb == VERB_PAUSE);
    return r;
}

static int call_dispatch(Call *call)
{
    Verb verb = call->request.verb;
    if (verb != VERB_STATUS && !call->is_owner)
        return call_refuse(call, "only root may %s",
                           verb == VERB_HISTORY ? "read the history" : "recycle, pause or resume");

    /* A step can free workers, so it must come before target_find() keeps a pointer to one. */
    LIST_FOREACH(workload, call->engine->workloads)
        workload_refresh(workload);

    if (verb == VERB_HISTORY) {
        if (call->history.add)
            call->history.add(call->history.userdata, call->reply);
        return 0;
    }

    int r = call->request.target[0] ? target_find(call) : 0;
    if (r < 0 || verb == VERB_STATUS)
        return r < 0 ? r : call_status(call);

    json_array_begin(call->reply, "results");
    r = verb == VERB_RECYCLE ? call_recycle(call) : call_pause(call);
    json_array_end(call->reply);
    return r;
}

void call_serve(Call *call)
{
    reply_begin(call->reply);
    int r = call_dispatch(call);
    reply_end(call->reply);
    if (r < 0 || call->reply->cut)
        reply_refuse(call->reply, call->reason->length > 0 ? call->reason->data : "memgov is out of memory");
}

void workloads_restore_state(Engine *engine)
{
    pauses_prune();
    LIST_FOREACH(workload, engine->workloads) {
        workload_stats_attach(workload);
        if (!workload->paused && pause_load(workload->policy->name, &workload->governor.paused_limits))
            pause_set(workload, true, "as it was before");
    }
}
