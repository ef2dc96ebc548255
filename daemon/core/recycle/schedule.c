/* Recycling by the clock: a worker's age, and the hours for recycles that can wait. */
#include "core/recycle/recycle-internal.h"

#define GOLDEN_FRACTION 0x9e3779b9U /* its multiples spread evenly, so PIDs in a row get ages far apart */

const char *const day_names[7] = { "Monday", "Tuesday",  "Wednesday", "Thursday",
                                   "Friday", "Saturday", "Sunday" };

/* The jitter follows from the PID and the host, so a restarted daemon finds the same one. */
uint64_t recycle_aged_usec(const Governor *governor, const Worker *worker)
{
    const Policy *policy = governor->policy;
    if (policy->recycle.max_age_usec == 0 || worker->pid == 0)
        return NEVER;

    uint32_t fraction = (uint32_t)worker->pid * GOLDEN_FRACTION + governor->jitter_seed;
    unsigned share = (unsigned)((uint64_t)fraction * PERCENT(100) >> 32);
    uint64_t jitter = share_of(share_of(policy->recycle.max_age_usec, policy->recycle.max_age_jitter), share);
    return worker->born_usec + policy->recycle.max_age_usec - jitter;
}

/* In a critical shortage busy workers are not spared, which age alone would not justify. */
bool worker_is_aged(Governor *governor, const Worker *worker)
{
    uint64_t due_usec = recycle_aged_usec(governor, worker);
    if (governor->policy->recycle.method == RECYCLE_NONE || governor->shortage == SHORTAGE_CRITICAL)
        return false;
    if (governor->sample.now_usec < due_usec)
        governor_step_by(governor, due_usec);
    return governor->sample.now_usec >= due_usec;
}

unsigned window_wait_minutes(const Window *window, unsigned minute)
{
    unsigned wait = window->n_ranges > 0 ? WEEK_MINUTES : 0;
    ARRAY_FOREACH(range, window->ranges, window->n_ranges) {
        unsigned length = range->to + (range->to > range->from ? 0U : DAY_MINUTES) - range->from;
        for (unsigned day = 0; day < 7; day++) {
            unsigned since = (minute + WEEK_MINUTES - day * DAY_MINUTES - range->from) % WEEK_MINUTES;
            if (range->days >> day & 1)
                wait = MIN(wait, since < length ? 0 : WEEK_MINUTES - since);
        }
    }
    return wait;
}

bool window_defers(const Governor *governor, const Worker *worker, uint64_t excess)
{
    const RecycleWorker *state = &worker->recycle;
    if (governor->sample.window_wait_usec == 0 || state->prepared ||
        governor->policy->recycle.method == RECYCLE_NONE)
        return false;
    if (state->cause == REASON_ABOVE_HIGH || state->cause == REASON_LEAKING)
        return excess == 0 && !worker_is_urgent(governor, worker);
    return state->cause == REASON_MAX_AGE;
}
