/*
 * What is special when the worker is the command of `run`. No other worker serves or gives way meanwhile, and
 * at a container's limit the kernel may kill every process. So the command is recycled early enough to exit,
 * and if possible early enough for its replacement to start beside it.
 */
#include "core/recycle/recycle-internal.h"

#define SHORT_RUN_USEC SECONDS(10)
#define SPACING_MIN_USEC MSEC(500) /* between starts, after a short run; it doubles */
#define SPACING_MAX_USEC SECONDS(4)

#define EXIT_GUESS_USEC SECONDS(3) /* how long it grows on after the signal, until an exit has been seen */
#define EXIT_MIN_USEC SECONDS(1)   /* the same after that, for one that is known to leak */

/* Shares of the budget. */
#define EXIT_GUESS_MAX PERCENT(15) /* a sound command grows fast too, as it starts */
#define EXIT_ROOM_MAX PERCENT(40)
#define WAITING_ROOM PERCENT(5) /* what it may gain while an idle moment is awaited */
#define OVERLAP_EARLIEST PERCENT(50)

#define STEP_MIN_USEC MSEC(10)

static uint64_t exit_room(const Governor *governor, const Worker *worker)
{
    const CommandHistory *history = &governor->recycle.command;
    if ((history->exit_seen && !history->outgrows) || !settling_grows(worker))
        return history->exit_room;

    /* Requests come in bursts, so quick exits so far do not make the last of the budget safe. */
    uint64_t usec = history->exit_seen ? EXIT_MIN_USEC : EXIT_GUESS_USEC;
    uint64_t guess = trend_gain(&worker->trend, MIN(usec, governor->policy->recycle.grace_usec));
    return MAX(history->exit_room, MIN(guess, share_of(governor->sample.budget, EXIT_GUESS_MAX)));
}

bool command_cannot_wait(const Governor *governor, const Worker *worker)
{
    const Sample *sample = &governor->sample;
    return sample->used + exit_room(governor, worker) >= share_of(sample->budget, THRESHOLD_HOLD);
}

/* What a replacement will weigh once it is ready, and what this one gains until then. */
static uint64_t overlap_room(const Governor *governor, const Worker *worker)
{
    const CommandHistory *history = &governor->recycle.command;
    uint64_t weight = history->start_weight ?: worker->recycle.settling.settled_weight ?: worker->sample.weight;
    uint64_t pool = less_by(governor->sample.weight, worker->sample.weight);
    return weight + pool + trend_gain(&worker->trend, MAX(history->start_usec, SECONDS(1)));
}

uint64_t command_overlap_limit(const Governor *governor, const Worker *worker)
{
    uint64_t limit = less_by(share_of(governor->sample.budget, THRESHOLD_HOLD), exit_room(governor, worker));
    return MIN(limit, governor->action_threshold);
}

static bool overlap_is_possible(const Governor *governor, const Worker *worker)
{
    return worker->sample.sockets_held && governor->policy->recycle.replace_timeout_usec > 0;
}

bool command_may_overlap(const Governor *governor, const Worker *worker)
{
    return worker->is_command && overlap_is_possible(governor, worker) && !governor_observes(governor) &&
           !worker->sample.top_gone && worker->recycle.cause != REASON_NEAR_MAX && governor->excess == 0 &&
           governor->sample.used + overlap_room(governor, worker) < command_overlap_limit(governor, worker);
}

/* Where nothing holds a worker, only frequent steps see it reach a threshold in time. */
static void steps_hasten(Governor *governor)
{
    const Sample *sample = &governor->sample;
    uint64_t gain = trend_gain(&governor->trend, sample->poll_usec),
             left = less_by(sample->budget, sample->used);
    if (!sample->enforced && gain > left / 8)
        governor_step_by(governor,
                         sample->now_usec + MAX(sample->poll_usec * left / 8 / gain, STEP_MIN_USEC));
}

/* The use of the workload at which this command is due. */
static uint64_t command_threshold(const Governor *governor, const Worker *worker)
{
    uint64_t budget = governor->sample.budget, waiting = share_of(budget, WAITING_ROOM);
    uint64_t threshold =
        less_by(share_of(budget, THRESHOLD_HOLD),
                exit_room(governor, worker) + (governor->policy->recycle.busy ? waiting : 0));

    /* Only a command that is known to fill the budget in the end loses nothing by going this early. */
    uint64_t early =
        less_by(command_overlap_limit(governor, worker), overlap_room(governor, worker) + waiting);
    if (governor->recycle.command.outgrows && overlap_is_possible(governor, worker) &&
        !worker->recycle.starting && early >= share_of(budget, OVERLAP_EARLIEST))
        return MIN(threshold, early);
    return threshold;
}

void command_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    CommandHistory *history = &governor->recycle.command;
    Projection *projection = &governor->recycle.projection;

    ACTIVE_WORKER_FOREACH(worker, governor) {
        if (!worker->is_command || worker->sample.gone || sample->budget == UNLIMITED)
            continue;

        steps_hasten(governor);
        if (worker->recycle.signalled_usec > 0)
            history->exit_peak = MAX(history->exit_peak, sample->used);
        else if (worker_is_running(worker) && worker->sample.weight >= sample->weight / 2)
            projection->excess =
                MAX(projection->excess, less_by(sample->used, command_threshold(governor, worker)));
    }
}

static uint64_t next_start_usec(const Governor *governor, const Worker *worker)
{
    return worker->recycle.requested ? 0 : worker->born_usec + governor->recycle.command.spacing_usec;
}

Reason command_obstacle(Governor *governor, const Worker *worker)
{
    const CommandHistory *history = &governor->recycle.command;
    if (worker->recycle.requested || worker->recycle.cause == REASON_NEAR_MAX || governor->excess > 0 ||
        command_cannot_wait(governor, worker))
        return REASON_NONE;

    /* After a start has failed, a try with no room for two would most likely end the service. */
    if (history->retry_wait_usec > 0 && !command_may_overlap(governor, worker))
        return REASON_BACKING_OFF;

    uint64_t due_usec = MAX(next_start_usec(governor, worker), history->retry_usec);
    if (governor->sample.now_usec >= due_usec)
        return REASON_NONE;
    governor_step_by(governor, due_usec);
    return REASON_BACKING_OFF;
}

void command_note_recycle(Governor *governor, const Worker *worker)
{
    CommandHistory *history = &governor->recycle.command;
    bool is_short = worker_age(governor, worker) < SHORT_RUN_USEC && !worker->recycle.requested;
    history->next_start_usec = next_start_usec(governor, worker);
    history->spacing_usec =
        is_short ? CLAMP(2 * history->spacing_usec, SPACING_MIN_USEC, SPACING_MAX_USEC) : 0;
    history->retry_usec = history->retry_wait_usec = 0;
    history->exit_mark = history->exit_peak = governor->sample.used;

    uint64_t started = history->start_weight ?: worker->recycle.settling.settled_weight;
    history->has_doubled =
        cause_is_shortage(worker->recycle.cause) && started > 0 && worker->sample.weight / 2 > started;
}

/* An exit that happens to be quick says little about the next, so the room shrinks only by degrees. */
void command_note_exit(Governor *governor)
{
    CommandHistory *history = &governor->recycle.command;
    uint64_t growth = less_by(history->exit_peak, history->exit_mark);
    history->exit_room = MIN(MAX(growth + growth / 2, history->exit_room / 4 * 3),
                             share_of(governor->sample.budget, EXIT_ROOM_MAX));
    history->exit_seen = true;
    history->outgrows |=
        history->has_doubled && history->exit_peak >= share_of(governor->sample.budget, THRESHOLD_FULL);
}

void command_note_ready(Governor *governor, const Worker *worker)
{
    governor->recycle.command.start_weight = MAX(worker->sample.weight, 1);
    governor->recycle.command.start_usec = worker_age(governor, worker);
}
