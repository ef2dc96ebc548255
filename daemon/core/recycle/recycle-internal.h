/* For core/recycle/ alone: the stages of a recycle, from the busy check to the awaited replacement. */
#pragma once

#include "core/governor.h"

#define DEFERRED_WATCH_USEC MSEC(250) /* how often a worker whose recycle waits is measured */
#define PAUSE_USEC MSEC(250)          /* flat for this long, a worker may have stopped growing */

static inline bool cause_is_shortage(Reason cause)
{
    return cause == REASON_NEAR_BUDGET || cause == REASON_PRESSURE || cause == REASON_HOST_SHORT;
}

static inline bool cause_is_memory(Reason cause)
{
    return cause != REASON_NONE && cause != REASON_REQUESTED && cause != REASON_MAX_AGE;
}

/* Such a wait can last for hours, so the busy checks rest until it is over. */
static inline bool deferral_is_long(Reason deferral)
{
    return deferral == REASON_WINDOW || deferral == REASON_LOCK;
}

static inline bool worker_is_running(const Worker *worker)
{
    return worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING;
}

static inline uint64_t worker_age(const Governor *governor, const Worker *worker)
{
    return less_by(governor->sample.now_usec, worker->born_usec);
}

/* Whether a weight is above another by more than two fresh workers differ. */
static inline bool weight_exceeds(uint64_t weight, uint64_t other)
{
    return weight > other + other / 10 + MIB(1);
}

/* gain.c: what recycling a worker would free, if its replacement weighed nothing. */
uint64_t gain_at_most(const Governor *governor, const Worker *worker);
uint64_t gain_since_start(const Worker *worker);
/* Fills in Recycle.gain, which the next two need. */
void gain_assess(Governor *governor);
uint64_t gain_expected(const Governor *governor, const Worker *worker);
bool gain_is_enough(const Governor *governor, const Worker *worker);

/* starting.c */
void settling_take_sample(Governor *governor, Worker *worker);
bool settling_grows(const Worker *worker);
/* Replacement.target_weight for the worker that will replace this one. */
uint64_t starting_target(const Governor *governor, const Worker *old_worker);
bool starting_is_over(Governor *governor, Replacement *replacement);

/* projection.c */
void projection_step(Governor *governor);
void projection_note_recycle(Governor *governor, const Worker *worker);

/* last-worker.c */
bool last_worker_is_guarded(const Governor *governor);
bool last_worker_is_left(const Governor *governor);
void last_worker_step(Governor *governor);

/* busy.c: returns REASON_BUSY, REASON_NONE if the worker is idle, or REASON_ASKING while that is unknown. */
Reason busy_known(const Governor *governor, const Worker *worker);
/* Requests the hook or a watch of its connections, unless an earlier check finds it busy or is pending. */
void busy_ask(Governor *governor, Worker *worker);
void busy_take_sample(Governor *governor, Worker *worker);

/* schedule.c */
bool worker_is_aged(Governor *governor, const Worker *worker);
bool window_defers(const Governor *governor, const Worker *worker, uint64_t excess);

/* lock.c: ends a turn that is over, before workers are chosen; and afterwards asks for one, or gives it up.
 */
void lock_review(Governor *governor);
void lock_step(Governor *governor);
bool lock_defers(const Governor *governor, const Worker *worker);
bool lock_is_awaited(const Governor *governor);
void lock_note_recycle(Governor *governor, Worker *worker);

/* relief.c: judges the requests under way, before workers are chosen; and afterwards asks those that stay. */
void relief_review(Governor *governor);
void relief_step(Governor *governor);
bool relief_defers(const Governor *governor, const Worker *worker, uint64_t excess);

/* restart-loop.c */
void restart_loop_take_sample(Governor *governor, Worker *worker);
/* Whether to defer recycling a worker above workers.high, since a fresh one may be just as large. */
bool restart_loop_defers(Governor *governor, Worker *worker);
/* The same for a worker near workers.max. */
bool restart_loop_defers_at_max(Governor *governor, Worker *worker);
/* Whether one replacement after another was recycled before it had stopped growing. */
bool restart_loop_is_endless(const Governor *governor, const Worker *worker);
RestartLoop restart_loop_inherit(Governor *governor, const Worker *worker);

/* replacement.c */
void replacement_open(Governor *governor, Worker *worker);
void replacements_step(Governor *governor);

/* command.c: adds to Projection.excess what the command needs in order to exit, or to be replaced. */
void command_step(Governor *governor);
/* Whether it would have no room left to exit in, if it waited any longer. */
bool command_cannot_wait(const Governor *governor, const Worker *worker);
/* REASON_BACKING_OFF or REASON_NONE, for a command that is due. */
Reason command_obstacle(Governor *governor, const Worker *worker);
bool command_may_overlap(const Governor *governor, const Worker *worker);
/* The use up to which it may run beside its replacement. */
uint64_t command_overlap_limit(const Governor *governor, const Worker *worker);
void command_note_recycle(Governor *governor, const Worker *worker);
void command_note_exit(Governor *governor);
void command_note_ready(Governor *governor, const Worker *worker);

/* overlap.c */
void overlap_begin(Governor *governor, Worker *worker);
void overlap_step(Governor *governor, Replacement *replacement);

/* drain.c */
void drain_begin(Governor *governor, Worker *worker);
void drain_tell(Governor *governor, Worker *worker);
void drain_step(Governor *governor, Worker *worker);

/* recycle.c: a decision about a worker, with the figures of its cause. */
Decision *recycle_decide(Governor *governor, Action action, Reason reason, Worker *worker);
/* Whether it has been above workers.high for workers.sustain. */
bool above_high_for_long(Governor *governor, Worker *worker);
/* Whether it is halfway from workers.high to its forced recycle near workers.max. */
bool worker_is_urgent(const Governor *governor, const Worker *worker);
/* The rank of a worker as a candidate: the memory that recycling it would free a few seconds from now. */
uint64_t recycle_score(const Governor *governor, const Worker *worker);
/* The top-ranked worker that has a cause to be recycled, and waits for the reason `deferral`. */
Worker *candidate_find(const Governor *governor, uint64_t excess, Reason deferral);

/* deferral.c. `veto` is the reason why no further worker could be recycled in this step. */
void deferrals_explain(Governor *governor, Reason veto);
Reason shortage_obstacle(const Governor *governor, Reason veto);
void shortage_explain(Governor *governor, Reason obstacle);
