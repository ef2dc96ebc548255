/* Derives the status of a workload and its workers from the governor's state. */
#include "control/status.h"

#include "base/strv.h"

/* Growth has ended if the weight has been flat for so long that the trend predicted this much more. */
#define MISSED_GAIN MIB(1)
#define FLAT_USEC SECONDS(3)

/* The trend covers about a minute, so it is not extrapolated beyond this. A leak forecast may be. */
#define FORECAST_MAX_USEC HOURS(24)

/* The trend's growth, or 0 once growth has ended: a one-minute average is slow to fall to 0. */
static int64_t present_growth(const Trend *trend)
{
    int64_t growth = trend_growth(trend);
    uint64_t flat_usec = trend_flat_usec(trend);
    bool ended = flat_usec >= FLAT_USEC && (double)growth * (double)flat_usec / 60e6 > (double)MISSED_GAIN;
    if (growth < 0)
        ended = trend->fast * 60 > (double)growth / 4;
    return ended || trend->bytes < MISSED_GAIN || llabs(growth) < (int64_t)KIB(16) ? 0 : growth;
}

static uint64_t time_to_reach(uint64_t bytes, uint64_t limit, int64_t growth)
{
    if (growth <= 0 || limit == UNLIMITED)
        return NEVER;
    double usec = (double)less_by(limit, bytes) / (double)growth * 60e6;
    return usec < (double)FORECAST_MAX_USEC ? (uint64_t)usec : NEVER;
}

/* A worker that has become protected keeps its last recycle.cause, which must then be ignored. */
static bool worker_is_eligible(const Worker *worker)
{
    return worker->recycle.phase == PHASE_RUNNING && !worker->is_protected;
}

static bool worker_is_due(const Worker *worker)
{
    return worker_is_eligible(worker) && worker->recycle.cause != REASON_NONE;
}

static bool worker_is_leaving(const Worker *worker)
{
    return worker->recycle.phase != PHASE_RUNNING && worker->recycle.phase != PHASE_WOULD_RECYCLE;
}

bool worker_is_being_stopped(const Governor *governor, const Worker *worker)
{
    char *const *patterns = governor->policy->workers.protect;
    return worker->is_protected && (worker->unit || worker->container) &&
           !worker_is_named_in(worker, patterns);
}

bool governor_is_empty(const Governor *governor)
{
    WORKER_FOREACH(worker, governor)
        if (worker_exists(worker))
            return false;
    return true;
}

static const char *worker_state(const Governor *governor, const Worker *worker)
{
    const struct {
        bool applies;
        const char *state;
    } states[] = {
        { worker->is_leader, "leader" },
        { worker->recycle.phase == PHASE_KILLED, "killed" },
        { worker->recycle.phase == PHASE_WOULD_RECYCLE, "would-recycle" },
        { worker_is_leaving(worker), "leaving" },
        { worker_is_being_stopped(governor, worker), "stopping" },
        { worker->is_protected, "protected" },
        { worker->want.frozen, "frozen" },
        { worker->limits.held_usec > 0, "held" },
        { worker->relief.cause != REASON_NONE, "asked" },
        { worker_is_due(worker), "due" },
        { worker->leak.growth > 0, "leaking" },
    };
    ARRAY_FOREACH(row, states, ELEMENTSOF(states))
        if (row->applies)
            return row->state;
    return "running";
}

static const char *reason_or_null(Reason reason)
{
    return reason == REASON_NONE ? NULL : reason_code(reason);
}

WorkerStatus worker_status(const Governor *governor, const Worker *worker)
{
    uint64_t high = recycle_high_nominal(governor, worker),
             max = share_of(worker_max(governor, worker), THRESHOLD_ACTION);
    bool leaks = worker->leak.growth > 0;
    WorkerStatus status = {
        .pid = (uint64_t)worker->pid,
        .name = worker->name,
        .unit = worker->unit,
        .container = worker->container,
        .command = worker->command,
        .state = worker_state(governor, worker),
        .cause = reason_or_null(worker->recycle.cause),
        .spared = worker_is_eligible(worker) ? reason_or_null(worker->recycle.deferral) : NULL,
        .weight = worker->sample.weight,
        .resident = worker->sample.resident,
        .n_processes = worker->sample.uncounted ? UNLIMITED : worker->sample.n_processes,
        .age_usec = less_by(governor->sample.now_usec, worker->born_usec),
        .limit = worker_is_governable(worker) ? MIN(high, max) : UNLIMITED,
        .growth = leaks ? worker->leak.growth : present_growth(&worker->trend),
        .sound_weight = UNLIMITED,
    };
    if (policy_learns_high(governor->policy) && worker_is_governable(worker)) {
        status.basis = basis_code(worker->auto_high.basis);
        status.sound_weight = high == UNLIMITED ? UNLIMITED : KIB(worker->auto_high.sound);
    }
    status.left_usec = leaks ? leak_forecast(governor, worker).usec
                             : time_to_reach(status.weight, status.limit, status.growth);
    return status;
}

static void workers_count(const Governor *governor, WorkloadStatus *status)
{
    WORKER_FOREACH(worker, governor) {
        /* Sum the workers' growth, since the workload's trend jumps whenever a worker comes or goes. */
        WorkerStatus own = worker_status(governor, worker);
        status->growth += worker_is_leaving(worker) ? 0 : own.growth;
        if (worker->is_leader)
            continue;

        status->n_workers++;
        status->n_frozen += worker->want.frozen;
        status->n_held += worker->limits.held_usec > 0;
        status->n_leaving += worker_is_leaving(worker);
        status->n_waiting += worker_is_due(worker);
        status->n_leaking += worker->leak.growth > 0;
        status->heaviest = MAX(status->heaviest, worker->sample.weight);
        status->min_left_usec = MIN(status->min_left_usec, own.left_usec);
    }
}

static void range_widen(uint64_t *min, uint64_t *max, uint64_t value)
{
    *max = *min == UNLIMITED ? value : MAX(*max, value);
    *min = MIN(*min, value);
}

static void learnt_limits_count(const Governor *governor, WorkloadStatus *status)
{
    status->learnt_min = status->learnt_max = status->sound_min = status->sound_max = UNLIMITED;
    status->n_learning = policy_learns_high(governor->policy) ? 0 : UNLIMITED;
    WORKER_FOREACH(worker, governor) {
        if (status->n_learning == UNLIMITED || !worker_is_governable(worker))
            continue;
        if (worker->auto_high.basis == BASIS_LEARNING) {
            status->n_learning++;
        } else {
            range_widen(&status->learnt_min, &status->learnt_max, auto_high_limit(worker));
            range_widen(&status->sound_min, &status->sound_max, KIB(worker->auto_high.sound));
        }
    }
}

static uint64_t parallelism(const Governor *governor, const WorkloadStatus *status)
{
    const Batch *batch = &governor->batch;
    if (governor->policy->throttle.method == THROTTLE_JOBSERVER && batch->slots < batch_slots_max(governor))
        return batch->slots;
    if (governor->resize.n_owed > 0)
        return governor->resize.target > 0 ? governor->resize.target : status->n_workers;
    return status->n_frozen > 0 ? status->n_workers - status->n_frozen : UNLIMITED;
}

static const char *workload_state(const Governor *governor)
{
    if (governor->sample.watch_only)
        return "paused";
    if (governor_is_empty(governor))
        return governor->sample.n_shed > 0 ? "shed" : "empty";
    if (governor->shortage != SHORTAGE_NONE)
        return governor->shortage == SHORTAGE_CRITICAL ? "critical" : "short";
    if (governor->recycle.paused)
        return "stuck";
    return governor->policy->workload.mode == MODE_OBSERVE ? "observing" : "ok";
}

WorkloadStatus workload_status(const Governor *governor)
{
    const Sample *sample = &governor->sample;
    bool is_continuous = policy_reclaims_continuously(governor->policy);
    WorkloadStatus status = {
        .name = governor->policy->name,
        .pool = governor->policy->match.pool,
        .state = workload_state(governor),
        .enforced = sample->enforced,
        .paused = sample->watch_only,
        .recycling_paused = governor->recycle.paused,
        .observing = governor->policy->workload.mode == MODE_OBSERVE,
        .used = sample->used,
        .weight = sample->weight,
        .cache = sample->cache,
        .budget = sample->budget,
        .pressure = governor->pressure.share,
        .threshold = governor->policy->pressure.threshold,
        .stall_usec = sample->stall_usec,
        .min_left_usec = NEVER,
        .n_relieved = UNLIMITED,
        .n_not_relieved = UNLIMITED,
        .relieved_bytes = UNLIMITED,
        .saving = is_continuous ? continuous_saving(governor) : SAVING_UNKNOWN,
        .written_today = is_continuous ? governor->continuous.written : UNLIMITED,
    };
    workers_count(governor, &status);
    learnt_limits_count(governor, &status);
    status.left_usec = time_to_reach(status.used, status.budget, status.growth);
    status.parallelism = parallelism(governor, &status);
    return status;
}
