#include "sim/farm.h"

#define TICK_USEC MSEC(1)
#define RISE_PER_TICK KIB(200)
#define HOOK_USEC MSEC(20)
#define GIVE_USEC MSEC(300)
#define START_USEC SECONDS(100)

static void hand_start(Farm *farm, Hand *hand, Habit habit)
{
    *hand = (Hand){ .habit = habit, .alive = true };
    hand->worker.pid = ++farm->last_pid;
    hand->worker.born_usec = farm->now_usec;
    hand->worker.is_protected = habit.is_protected;
    if (governor_add_worker(&farm->governor, &hand->worker) < 0)
        abort();
    farm->event_pending = true;
}

void farm_init(Farm *farm, uint64_t budget)
{
    *farm = (Farm){
        .policy = policy_defaults, .budget = budget, .now_usec = START_USEC, .respawn_usec = MSEC(50)
    };
    farm->policy.recycle.method = RECYCLE_SIGNAL;
    farm->replacement.size = MIB(10);
    governor_init(&farm->governor, &farm->policy);
    farm_add(farm, 1, (Habit){ .size = MIB(10) });
    farm->hands[0].worker.is_leader = true;
}

void farm_done(Farm *farm)
{
    governor_done(&farm->governor);
}

void farm_add(Farm *farm, size_t n, Habit habit)
{
    while (n-- > 0)
        hand_start(farm, &farm->hands[farm->n_hands++], habit);
}

unsigned farm_count(const Farm *farm, Action action)
{
    unsigned sum = 0;
    ARRAY_FOREACH(count, farm->counts[action], N_REASONS)
        sum += *count;
    return sum;
}

static uint64_t farm_used(const Farm *farm)
{
    uint64_t used = farm->tmpfs;
    ARRAY_FOREACH(hand, farm->hands, farm->n_hands)
        used += hand->alive ? hand->weight : 0;
    return used;
}

static uint64_t hand_age(const Farm *farm, const Hand *hand)
{
    return farm->now_usec - hand->worker.born_usec;
}

size_t farm_serving(const Farm *farm)
{
    size_t n = 0;
    ARRAY_FOREACH(hand, farm->hands + 1, farm->n_hands - 1)
        n += hand->alive && hand->signalled_usec == 0 && hand_age(farm, hand) >= hand->habit.start_usec;
    return n;
}

static bool master_forks(const Farm *farm)
{
    size_t n = 0;
    ARRAY_FOREACH(hand, farm->hands + 1, farm->n_hands - 1)
        n += hand->alive;
    return farm->min_workers == 0 || n < farm->min_workers;
}

static bool hand_is_busy(const Farm *farm, const Hand *hand)
{
    return hand_age(farm, hand) < hand->habit.busy_until_usec;
}

static void hand_end(Farm *farm, Hand *hand)
{
    hand->alive = false;
    hand->worker.sample.gone = true;
    hand->respawn_usec = more_by(farm->now_usec, MAX(farm->respawn_usec, 2 * TICK_USEC));
    farm->tmpfs += hand->habit.in_tmpfs ? hand->leaked : 0;
    farm->event_pending = true;
}

static uint64_t hand_rise(const Hand *hand)
{
    const Habit *habit = &hand->habit;
    return MIN(habit->start_usec > 0 ? habit->size * TICK_USEC / habit->start_usec + 1 : RISE_PER_TICK,
               habit->size - hand->weight);
}

static uint64_t hand_leak(const Farm *farm, const Hand *hand)
{
    const Habit *habit = &hand->habit;
    bool rests = hand_age(farm, hand) < habit->leak_from_usec ||
                 (habit->stops_when_told && hand->signalled_usec > 0) ||
                 (habit->leak_max > 0 && hand->leaked >= habit->leak_max);
    return rests ? 0 : habit->leak_per_second / 1000;
}

/* Past memory.high, each 256 KiB costs 64 s times the square of the relative overshoot, and 2 s at most. */
static uint64_t gain_allowed(uint64_t used, uint64_t high)
{
    double overshoot = (double)less_by(used, high) / (double)MAX(high, 1);
    double seconds = MIN(64 * overshoot * overshoot, 2);
    return seconds > 0.01 ? (uint64_t)((double)KIB(256) / seconds * (double)TICK_USEC / 1e6) : UNLIMITED;
}

static void hand_grow(Farm *farm, Hand *hand)
{
    bool rising = hand->weight < hand->habit.size;
    uint64_t wanted = rising ? hand_rise(hand) : hand_leak(farm, hand);
    uint64_t allowed = MIN(gain_allowed(hand->weight, hand->worker.want.high),
                           gain_allowed(farm->used, farm->governor.want.high));
    uint64_t gain = hand->worker.want.frozen ? 0 : MIN(wanted, allowed);

    bool stuck = gain < wanted;
    hand->stalled_usec = stuck ? hand->stalled_usec + TICK_USEC : 0;
    farm->longest_stall_usec = MAX(farm->longest_stall_usec, hand->stalled_usec);
    hand->weight += gain;
    hand->leaked += rising ? 0 : gain;
    if (gain > 0 && hand->weight > hand->worker.want.high && hand->stalled_usec % MSEC(10) == 0) {
        hand->worker.sample.at_high = farm->event_pending = true;
        farm->n_crossings++;
    }
}

static void hand_give(Farm *farm, Hand *hand)
{
    uint64_t slack = share_of(hand->leaked, hand->habit.slack_share);
    hand->weight -= slack;
    hand->leaked -= slack;
    hand->give_usec = 0;
    if (hand->habit.exits_when_asked)
        hand_end(farm, hand);
}

static void hand_tick(Farm *farm, Hand *hand)
{
    if (!hand->alive) {
        if (farm->now_usec >= hand->respawn_usec && master_forks(farm))
            hand_start(farm, hand, farm->replacement);
        return;
    }

    hand_grow(farm, hand);
    if (hand->give_usec > 0 && farm->now_usec >= hand->give_usec)
        hand_give(farm, hand);
    if (hand->answer_usec > 0 && farm->now_usec >= hand->answer_usec) {
        if (hand->worker.want.question != QUESTION_NONE)
            worker_answer(&hand->worker,
                          hand->worker.want.question != QUESTION_BUSY || hand_is_busy(farm, hand),
                          farm->now_usec);
        hand->answer_usec = 0;
        farm->event_pending = true;
    }
    if (hand->signalled_usec > 0 && farm->now_usec >= more_by(hand->signalled_usec, hand->habit.exit_usec))
        hand_end(farm, hand);
}

static void kernel_tick(Farm *farm)
{
    farm->used = farm_used(farm);
    farm->peak = MAX(farm->peak, farm->used);
    farm->event_pending |= farm->used > farm->governor.want.high;
    if (farm->unenforced || farm_used(farm) <= farm->governor.want.max)
        return;

    Hand *largest = NULL;
    ARRAY_FOREACH(hand, farm->hands + 1, farm->n_hands - 1)
        if (hand->alive && (!largest || hand->weight > largest->weight))
            largest = hand;
    if (largest) {
        hand_end(farm, largest);
        farm->n_oom_kills++;
    }
}

static void farm_observe(Farm *farm)
{
    Sample *sample = &farm->governor.sample;
    sample->stall_usec +=
        share_of(sample->now_usec ? farm->now_usec - sample->now_usec : 0, farm->stall_share);
    sample->stall_alarm = farm->stall_share >= farm->policy.pressure.threshold;
    sample->now_usec = farm->now_usec;
    sample->budget = farm->budget;
    sample->used = sample->weight = farm_used(farm);
    sample->host_shortfall =
        farm->host_lack + (farm->host_room > 0 ? less_by(sample->used, farm->host_room) : 0);
    sample->shared = farm->tmpfs;
    sample->enforced = !farm->unenforced;
    sample->poll_usec = farm->unenforced ? MSEC(50) : SECONDS(10);

    ARRAY_FOREACH(hand, farm->hands, farm->n_hands) {
        WorkerSample *own = &hand->worker.sample;
        if (!hand->alive)
            continue;
        own->usec = farm->now_usec;
        own->weight = own->resident = own->charged = hand->weight;
        own->shared = hand->habit.in_tmpfs ? hand->leaked : 0;
        own->n_processes = 1;
        own->cpu_usec = MIN(hand_age(farm, hand), MAX(hand->habit.busy_until_usec, hand->habit.start_usec));
        sample->shared += own->shared;
    }
    sample->host_shared = sample->shared;
}

static void victim_tell(Farm *farm, Hand *hand)
{
    /* Each worker is told once, and with room to run its exit handler. */
    farm->n_broken_rules += hand->signalled_usec > 0 || hand->worker.want.high < hand->weight + MIB(4);
    farm->n_busy_told += hand_is_busy(farm, hand);
    hand->signalled_usec = farm->now_usec;
    if (farm->first_victim == 0) {
        farm->first_victim = hand->worker.pid;
        farm->first_victim_usec = farm->now_usec - START_USEC;
    }
}

static void hand_ask(Farm *farm, Hand *hand)
{
    farm->n_broken_rules += hand->signalled_usec > 0 || hand->worker.is_protected || hand->worker.want.frozen;
    hand->give_usec = farm->asking_fails ? 0 : farm->now_usec + GIVE_USEC;
    relief_answer(&hand->worker, !farm->asking_fails, farm->now_usec);
}

static void decision_take(Farm *farm, const Decision *decision)
{
    farm->counts[decision->action][decision->reason]++;
    if (decision->action == ACTION_RELIEF && !governor_observes(&farm->governor))
        hand_ask(farm, CONTAINER_OF(decision->worker, Hand, worker));
    if ((decision->action != ACTION_RECYCLE && decision->action != ACTION_KILL) ||
        governor_observes(&farm->governor))
        return;

    Hand *hand = CONTAINER_OF(decision->worker, Hand, worker);
    farm->n_broken_rules += !worker_is_governable(&hand->worker);
    if (decision->action == ACTION_RECYCLE && farm->telling_fails) {
        recycle_failed(&farm->governor, decision->pid, 0);
    } else if (decision->action == ACTION_RECYCLE) {
        bool for_shortage = decision->reason == REASON_NEAR_BUDGET || decision->reason == REASON_PRESSURE ||
                            decision->reason == REASON_HOST_SHORT;
        farm->n_futile += for_shortage && hand->weight <= farm->replacement.size;
        victim_tell(farm, hand);
    } else {
        farm->n_broken_rules += hand->signalled_usec == 0;
        farm->first_kill_usec = farm->first_kill_usec ? farm->first_kill_usec : farm->now_usec - START_USEC;
        hand->habit.exit_usec = hand->habit.is_immortal ? NEVER : 0;
    }
}

static void farm_step(Farm *farm)
{
    Governor *governor = &farm->governor;
    farm_observe(farm);
    governor_step(governor);
    farm->n_steps++;
    farm->event_pending = false;
    farm->n_broken_rules += governor->want.step_usec <= farm->now_usec;

    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
        decision_take(farm, decision);

    size_t n_down = 0;
    ARRAY_FOREACH(hand, farm->hands, farm->n_hands) {
        n_down += hand->alive && hand->signalled_usec > 0;
        hand->worker.sample.at_high = false;
        if (hand->worker.sample.gone) {
            governor_remove_worker(governor, &hand->worker);
            hand->worker.sample.gone = false;
        } else if (hand->alive && hand->worker.want.question != QUESTION_NONE && hand->answer_usec == 0) {
            hand->answer_usec = farm->now_usec + HOOK_USEC;
        }
    }
    farm->most_down = MAX(farm->most_down, n_down);
}

void farm_run(Farm *farm, uint64_t usec)
{
    if (farm->n_steps == 0 && governor_set_policy(&farm->governor, &farm->policy) < 0)
        abort();

    for (uint64_t end = farm->now_usec + usec; farm->now_usec < end; farm->now_usec += TICK_USEC) {
        ARRAY_FOREACH(hand, farm->hands, farm->n_hands)
            hand_tick(farm, hand);
        kernel_tick(farm);
        farm->unserved_usec += farm->first_victim > 0 && farm_serving(farm) == 0 ? TICK_USEC : 0;
        if (farm->event_pending || farm->now_usec >= farm->governor.want.step_usec)
            farm_step(farm);
    }
}
