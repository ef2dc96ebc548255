#include "sim/crowd.h"

#include "base/list.h"

static bool chance(Crowd *crowd, double share)
{
    return dice_chance(&crowd->dice, share);
}

static uint64_t scale(Crowd *crowd, uint64_t low, uint64_t high)
{
    return (uint64_t)dice_scale(&crowd->dice, (double)low, (double)high);
}

static unsigned below(Crowd *crowd, unsigned n)
{
    return (unsigned)dice_between(&crowd->dice, 0, n);
}

/* The keys that a reload may change here. The mode is not among them, since a new one makes a new workload.
 */
static void policy_draw(Crowd *crowd)
{
    static char *hook[] = { "hook", NULL };
    Policy *policy = &crowd->policy;
    uint64_t budget = MIN(crowd->governor.sample.budget, GIB(2));

    policy->workers.high = chance(crowd, 0.5) ? scale(crowd, budget / 32, budget / 2) : UNLIMITED;
    policy->workers.max =
        chance(crowd, 0.3) ? MAX(MIN(policy->workers.high, budget / 4), budget / 8) : UNLIMITED;
    policy->workers.high = MIN(policy->workers.high, policy->workers.max);
    policy->workers.sustain_usec = scale(crowd, MSEC(1), SECONDS(2));
    policy->reclaim.enabled = chance(crowd, 0.8);
    policy->throttle.method = (ThrottleMethod)below(crowd, THROTTLE_COMMAND + 1);
    policy->throttle.min = 1 + below(crowd, 3);
    policy->throttle.max = chance(crowd, 0.5) ? policy->throttle.min + below(crowd, 8) : 0;
    policy->throttle.settle_usec = scale(crowd, MSEC(100), SECONDS(5));
    policy->recycle.method = (RecycleMethod)below(crowd, RECYCLE_COMMAND + 1);
    policy->recycle.grace_usec = scale(crowd, MSEC(100), SECONDS(30));
    policy->recycle.busy = chance(crowd, 0.5) ? below(crowd, 8) : 0;
    policy->recycle.busy_command = hook;
    policy->recycle.max_wait_usec = scale(crowd, SECONDS(1), MINUTES(1));
    policy->recycle.spacing_usec = chance(crowd, 0.3) ? SECONDS(1) : 0;
    policy->recycle.replace_timeout_usec = chance(crowd, 0.8) ? scale(crowd, MSEC(500), SECONDS(20)) : 0;
    policy->recycle.before_command = chance(crowd, 0.4) ? hook : NULL;
    policy->recycle.ready_command = chance(crowd, 0.2) ? hook : NULL;
    policy->relief.method = chance(crowd, 0.3) ? RELIEF_COMMAND : RELIEF_NONE;
    policy->leak.window_usec = scale(crowd, SECONDS(1), SECONDS(10));
    policy->leak.horizon_usec = chance(crowd, 0.6) ? MINUTES(10) : 0;
    if (governor_set_policy(&crowd->governor, policy) < 0)
        abort();
}

/* Returns NULL when there is no place for one more. */
static Worker *sim_worker_add(Crowd *crowd)
{
    uint64_t now = crowd->governor.sample.now_usec;
    uint64_t fair =
        MIN(crowd->governor.sample.budget, GIB(2)) / (crowd->is_sound ? 16 * CROWD_MAX : crowd->size + 1);

    ARRAY_FOREACH(sim, crowd->workers, CROWD_MAX) {
        if (sim->present)
            continue;
        *sim = (SimWorker){ .present = true, .worker = { .pid = ++crowd->last_pid, .born_usec = now } };
        sim->size = scale(crowd, fair / 4, 4 * fair);
        sim->rate = scale(crowd, fair / 20, 4 * fair);
        sim->works = chance(crowd, 0.4);
        sim->worker.is_leader = sim == crowd->workers;
        sim->exit_usec = sim->worker.is_leader ? NEVER : now + scale(crowd, SECONDS(1), MINUTES(5));
        sim->worker.is_protected = chance(crowd, 0.08);
        sim->worker.reclaim.able = crowd->governor.sample.enforced;
        sim->worker.batch.forecast.peak = chance(crowd, 0.3) ? scale(crowd, fair / 4, 4 * fair) : 0;
        if (governor_add_worker(&crowd->governor, &sim->worker) < 0)
            abort();
        return &sim->worker;
    }
    return NULL;
}

void crowd_init(Crowd *crowd, uint64_t seed)
{
    *crowd = (Crowd){ .dice = { seed }, .policy = policy_defaults };
    governor_init(&crowd->governor, &crowd->policy);

    Sample *sample = &crowd->governor.sample;
    sample->now_usec = SECONDS(100);
    sample->budget = chance(crowd, 0.05) ? UNLIMITED : scale(crowd, MIB(100), GIB(2));
    sample->enforced = chance(crowd, 0.75);
    sample->poll_usec = sample->enforced ? SECONDS(10) : MSEC(200);
    sample->n_cpus = 1 + below(crowd, 8);
    crowd->governor.leak.scans = chance(crowd, 0.5);
    crowd->governor.want.step_usec = NEVER;

    crowd->size = (unsigned)scale(crowd, 1, CROWD_MAX - 2);
    crowd->uses_requests = chance(crowd, 0.2);
    crowd->forks_on_demand = chance(crowd, 0.2);
    crowd->is_sound = chance(crowd, 0.15);
    crowd->has_swap = chance(crowd, 0.4);
    crowd->pace_usec = scale(crowd, MSEC(30), SECONDS(1));
    crowd->policy.workload.mode = chance(crowd, 0.15) ? MODE_OBSERVE : MODE_ENFORCE;
    crowd->policy.workers.max_stall_usec = scale(crowd, MSEC(100), SECONDS(5));
    crowd->policy.recycle.concurrency.is_share = chance(crowd, 0.3);
    crowd->policy.recycle.concurrency.value = crowd->policy.recycle.concurrency.is_share
                                                  ? scale(crowd, PERCENT(5), PERCENT(100))
                                                  : 1 + below(crowd, 4);
    policy_draw(crowd);
    sim_worker_add(crowd);
}

void crowd_done(Crowd *crowd)
{
    governor_done(&crowd->governor);
}

static void requests_advance(Crowd *crowd)
{
    Batch *batch = &crowd->governor.batch;
    ARRAY_FOREACH(request, crowd->requests, CROWD_REQUESTS) {
        if (request->pid == 0 && chance(crowd, 0.05)) {
            *request = (JobRequest){ .pid = ++crowd->last_pid, .can_retry = chance(crowd, 0.6) };
            LIST_PREPEND(batch->requests, request);
        } else if (request->pid > 0 && request->admitted) {
            Worker *worker = sim_worker_add(crowd);
            if (!worker)
                return;
            worker->batch.has_request = true;
            worker->batch.can_retry = request->can_retry;
            LIST_REMOVE(batch->requests, request);
            request->pid = 0;
        }
    }
}

/* The kernel stops a worker just past its memory.high. */
static void sim_worker_grow(Crowd *crowd, SimWorker *sim, uint64_t usec)
{
    const WorkerWant *want = &sim->worker.want;
    WorkerSample *sample = &sim->worker.sample;
    if (want->frozen)
        return;

    uint64_t rate = sample->weight < sim->size || (!crowd->is_sound && chance(crowd, 0.001)) ? sim->rate : 0;
    uint64_t gain = (sim->worker.pid % 3 == 0 ? sim->rate / 4 + rate : rate) * usec / SECONDS(1);
    gain = crowd->is_sound ? MIN(gain, less_by(sim->size, sample->weight)) : gain;
    uint64_t room = less_by(more_by(want->high, KIB(64)), sample->charged);
    sample->weight += MIN(gain, room);
    sim->grew_usec = gain > 0 || sim->grew_usec == 0 ? crowd->governor.sample.now_usec : sim->grew_usec;
    sample->at_high = gain > 0 && gain >= room;
    sample->cpu_usec += sim->works ? usec : 0;
    sample->resident = sample->charged = sample->weight - sim->swapped;
}

/* It keeps what it needed to start. */
static void sim_worker_relieve(Crowd *crowd, SimWorker *sim)
{
    WorkerSample *sample = &sim->worker.sample;
    bool delivered = chance(crowd, 0.8);
    relief_answer(&sim->worker, delivered, crowd->governor.sample.now_usec);
    if (delivered && chance(crowd, 0.7))
        sample->weight -= MIN(less_by(sample->weight, sim->size), sample->resident) / 2;
    sample->resident = sample->charged = sample->weight - sim->swapped;
}

/* What befalls a worker from outside: an answer, a request, or a command line that protects it. */
static void sim_worker_disturb(Crowd *crowd, SimWorker *sim)
{
    Worker *worker = &sim->worker;
    uint64_t now = crowd->governor.sample.now_usec;

    if (worker->want.question != QUESTION_NONE && chance(crowd, 0.3))
        worker_answer(worker, chance(crowd, 0.6), now);
    if (worker->reclaim.pending > 0 && worker->reclaim.finished_usec == 0 && chance(crowd, 0.3))
        reclaim_finished(worker, now, chance(crowd, 0.2));
    if (worker->relief.cause != REASON_NONE && worker->relief.delivered_usec == 0 && chance(crowd, 0.3))
        sim_worker_relieve(crowd, sim);
    if (worker->leak.scan_usec > 0 && chance(crowd, 0.3))
        leak_scan_done(worker);
    worker->recycle.requested |= worker_is_governable(worker) && chance(crowd, 0.001);
    worker->is_protected ^= chance(crowd, worker->is_protected ? 0.03 : 0.003);
    worker->sample.top_gone |= !worker->is_leader && chance(crowd, sim->signalled ? 0.05 : 0.001);
    sim->works ^= chance(crowd, 0.01);
}

static void sim_workers_advance(Crowd *crowd, uint64_t usec)
{
    Sample *sample = &crowd->governor.sample;
    bool overfull = sample->used > sample->budget;

    sample->used = sample->weight = 0;
    ARRAY_FOREACH(sim, crowd->workers, CROWD_MAX) {
        WorkerSample *own = &sim->worker.sample;
        if (!sim->present)
            continue;
        sim_worker_disturb(crowd, sim);
        sim_worker_grow(crowd, sim, usec);
        own->usec = sample->now_usec;
        own->n_processes = sim->works ? 2 : 1;
        own->gone =
            sample->now_usec >= sim->exit_usec || (overfull && !sim->worker.is_leader && chance(crowd, 0.1));
        sample->used += own->gone ? 0 : own->resident;
        sample->weight += own->gone ? 0 : own->weight;
    }
}

void crowd_advance(Crowd *crowd)
{
    Governor *governor = &crowd->governor;
    Sample *sample = &governor->sample;
    uint64_t usec = 1 + (uint64_t)dice_wait(&crowd->dice, (double)crowd->pace_usec);
    usec = MIN(usec, less_by(governor->want.step_usec, sample->now_usec));
    sample->now_usec += usec;

    if (chance(crowd, 0.01))
        policy_draw(crowd);
    if (chance(crowd, 0.003) && sample->budget != UNLIMITED)
        sample->budget = scale(crowd, MIB(100), GIB(2));
    if (crowd->uses_requests)
        requests_advance(crowd);
    else
        while (governor->n_workers <= crowd->size &&
               chance(crowd, crowd->forks_on_demand && crowd->last_pid > (pid_t)crowd->size ? 0.005 : 0.5))
            sim_worker_add(crowd);
    sim_workers_advance(crowd, usec);

    sample->watch_only ^= chance(crowd, sample->watch_only ? 0.1 : 0.005);
    sample->stall_alarm ^= chance(crowd, sample->stall_alarm ? 0.03 : 0.005);
    sample->stall_usec += sample->stall_alarm ? usec / 2 : 0;
    sample->refaults += sample->stall_alarm ? below(crowd, 100) : 0;
    sample->swap_free = crowd->has_swap ? less_by(GIB(1), sample->weight - sample->used) : 0;
    if (chance(crowd, sample->host_shortfall > 0 ? 0.1 : 0.003))
        sample->host_shortfall = sample->host_shortfall > 0 ? 0 : sample->used / 4;
}

static void sim_worker_apply(Crowd *crowd, SimWorker *sim, const Decision *decision)
{
    WorkerSample *sample = &sim->worker.sample;
    uint64_t now = crowd->governor.sample.now_usec;

    if (decision->action == ACTION_RECYCLE && !sample->top_gone && chance(crowd, 0.05)) {
        recycle_failed(&crowd->governor, decision->pid, 0);
    } else if (decision->action == ACTION_RECYCLE) {
        sim->signalled = true;
        sim->exit_usec = now + scale(crowd, MSEC(10), SECONDS(30));
    } else if (decision->action == ACTION_KILL && decision->reason != REASON_LEFT_BEHIND) {
        sim->exit_usec = now + (chance(crowd, 0.05) ? MINUTES(1) : MSEC(100));
    } else if (decision->action == ACTION_RECLAIM) {
        sim->swapped += MIN(decision->amount, sample->resident);
        sample->resident = sample->charged = sample->weight - sim->swapped;
    }
}

void crowd_obey(Crowd *crowd)
{
    Governor *governor = &crowd->governor;
    ThrottleMethod method = crowd->policy.throttle.method;

    ARRAY_FOREACH(decision, governor->decisions, governor_observes(governor) ? 0 : governor->n_decisions) {
        bool resizes = decision->action == ACTION_THROTTLE || decision->action == ACTION_UNTHROTTLE;
        if (decision->worker) {
            sim_worker_apply(crowd, CONTAINER_OF(decision->worker, SimWorker, worker), decision);
        } else if (resizes && method != THROTTLE_JOBSERVER && chance(crowd, 0.9)) {
            crowd->size = MIN(decision->to, CROWD_MAX - 2);
            SimWorker *last = CONTAINER_OF(governor->workers[governor->n_workers - 1], SimWorker, worker);
            if (decision->action == ACTION_THROTTLE && !last->worker.is_leader)
                last->exit_usec = governor->sample.now_usec + MSEC(500);
        }
    }

    ARRAY_FOREACH(sim, crowd->workers, CROWD_MAX) {
        sim->worker.sample.at_high = false;
        if (sim->present && sim->worker.sample.gone) {
            governor_remove_worker(governor, &sim->worker);
            sim->present = false;
        }
    }
}
