#include "sim/build.h"

#include "base/list.h"
#include "sim/dice.h"

#define LEADER_BYTES MIB(1)
#define BIRTH_BYTES KIB(256)
#define PRESET_MAX_STALL_USEC MINUTES(2)

Build build_generate(uint64_t seed, unsigned min, unsigned max)
{
    Dice *dice = &(Dice){ seed };
    Build build = { .budget = MIB(dice_scale(dice, 300, 4096)) };
    build.n_jobs = (size_t)dice_between(dice, 20, 81);
    build.parallelism = (unsigned)dice_scale(dice, 4, 17);
    build.enforced = dice_chance(dice, 0.5);

    double largest = (double)build.budget * dice_between(dice, min, max) / PERCENT(100);
    double light = (double)build.budget * dice_scale(dice, 0.02, 0.08);
    double heavy_share = dice_between(dice, 0.05, 0.35);
    double rate = (double)build.budget * dice_scale(dice, 0.05, 0.5);
    bool clustered = dice_chance(dice, 0.3);
    double cluster = dice_between(dice, 0, 1 - heavy_share);
    Shape shape = (Shape)dice_between(dice, 0, N_SHAPES + 1);

    BuildJob *heaviest = build.jobs;
    for (size_t i = 0; i < build.n_jobs; i++) {
        BuildJob *job = &build.jobs[i];
        double place = clustered ? (double)i / (double)build.n_jobs - cluster : dice_roll(dice);
        bool heavy = place >= 0 && place < heavy_share;
        double peak = heavy ? largest * dice_between(dice, 0.5, 1) : light * dice_scale(dice, 0.5, 2);

        job->peak = (uint64_t)MIN(peak, largest);
        job->is_large = heavy;
        job->shape = shape < N_SHAPES ? shape : (Shape)dice_between(dice, 0, N_SHAPES);
        job->grow_usec = (uint64_t)((double)job->peak / rate * dice_scale(dice, 0.7e6, 1.4e6));
        job->rest_usec = (uint64_t)dice_scale(dice, 0.5e6, 3e6);
        if (job->peak > heaviest->peak)
            heaviest = job;
    }
    heaviest->peak = (uint64_t)largest;
    return build;
}

Build build_mixed(size_t first, size_t stride)
{
    Build build = { .n_jobs = 24, .budget = MIB(300), .parallelism = 8, .enforced = true };
    ARRAY_FOREACH(job, build.jobs, build.n_jobs)
        *job = (BuildJob){ MIB(15), MSEC(250), SECONDS(1), .shape = SHAPE_PLATEAU };
    for (size_t i = 0; i < 4; i++)
        build.jobs[first + i * stride] =
            (BuildJob){ MIB(120), SECONDS(2), SECONDS(2), .shape = SHAPE_PLATEAU };
    return build;
}

static uint64_t job_usec(const BuildJob *job)
{
    return job->grow_usec + job->rest_usec;
}

static uint64_t trace_weight(const BuildJob *job, uint64_t usec)
{
    uint64_t weight = 0;
    ARRAY_FOREACH(point, job->trace, job->n_points) {
        uint64_t grow_usec = less_by(*point, weight) * SECONDS(1) / TRACE_RATE;
        if (usec < grow_usec)
            return weight + usec * TRACE_RATE / SECONDS(1);
        weight = *point;
        if (usec < grow_usec + job->rest_usec / job->n_points)
            break;
        usec -= grow_usec + job->rest_usec / job->n_points;
    }
    return weight;
}

static uint64_t job_weight(const BuildJob *job, uint64_t usec)
{
    if (job->trace)
        return MAX(trace_weight(job, usec), BIRTH_BYTES);

    double at = (double)usec, grow = (double)job->grow_usec, share = at / grow;
    if (job->shape == SHAPE_RAMP)
        share = at / (0.95 * (double)job_usec(job));
    if (job->shape == SHAPE_STEPS && share > 0.5)
        share = MAX(0.5, (at - (double)job->rest_usec / 2) / grow);
    return MAX((uint64_t)((double)job->peak * MIN(share, 1)), BIRTH_BYTES);
}

uint64_t build_oracle_usec(const Build *build)
{
    uint64_t ends[BUILD_JOBS_MAX] = { 0 };
    for (uint64_t now = 0;;) {
        uint64_t booked = LEADER_BYTES, next = NEVER;
        unsigned n_running = 0;
        for (size_t i = 0; i < build->n_jobs; i++)
            if (ends[i] > now) {
                booked += build->jobs[i].peak;
                n_running++;
            }

        for (size_t i = 0; i < build->n_jobs; i++) {
            if (ends[i] == 0 && n_running < build->parallelism &&
                booked + build->jobs[i].peak <= build->budget) {
                ends[i] = now + job_usec(&build->jobs[i]);
                booked += build->jobs[i].peak;
                n_running++;
            }
            if (ends[i] > now)
                next = MIN(next, ends[i]);
        }
        if (next == NEVER)
            return now;
        now = next;
    }
}

typedef enum State {
    STATE_UNSTARTED,
    STATE_ASKING,
    STATE_RUNNING,
    STATE_DONE,
} State;

typedef struct Process {
    const BuildJob *job;
    State state;
    Worker worker;
    JobRequest request;
    uint64_t usec, swapped;
    uint64_t frozen_usec;
    bool killed;
} Process;

typedef struct World {
    const Build *build;
    BuildSetup setup;
    bool governed;
    Policy policy;
    Governor governor;
    Worker leader;
    Process processes[BUILD_JOBS_MAX];
    size_t n_started, n_done;
    uint64_t now_usec;
    Dice dice;
    bool alarm; /* something has happened that brings a step at once */
    BuildResult result;
} World;

#define PROCESS_FOREACH(process, world) ARRAY_FOREACH(process, (world)->processes, (world)->n_started)

static uint64_t process_resident(const Process *process)
{
    return process->state == STATE_RUNNING ? job_weight(process->job, process->usec) - process->swapped : 0;
}

static void process_run(World *world, Process *process)
{
    process->state = STATE_RUNNING;
    process->usec = process->swapped = 0;
    process->killed = false;
    process->worker = (Worker){
        .pid = (pid_t)(100 + (process - world->processes)),
        .born_usec = world->now_usec,
        .batch = { .kind = world->setup.two_kinds && process->job->is_large ? 2 : 1,
                   .forecast = process->request.forecast,
                   .has_request = world->setup.tool >= TOOL_REQUESTS,
                   .can_retry = world->setup.tool == TOOL_RETRY },
    };
    if (governor_add_worker(&world->governor, &process->worker) < 0)
        abort();
    world->alarm = true;
}

static void process_ask(World *world, Process *process)
{
    process->state = STATE_ASKING;
    process->request =
        (JobRequest){ .forecast = process->request.forecast, .can_retry = world->setup.tool == TOOL_RETRY };
    LIST_PREPEND(world->governor.batch.requests, &process->request);
    world->alarm = true;
}

static void tool_start_one(World *world)
{
    Process *process = &world->processes[world->n_started];
    process->job = &world->build->jobs[world->n_started++];
    if (world->setup.remembered)
        process->request.forecast.peak =
            (uint64_t)((double)process->job->peak * dice_between(&world->dice, 0.97, 1.03));

    if (world->setup.tool >= TOOL_REQUESTS)
        process_ask(world, process);
    else
        process_run(world, process);
}

static void tool_start(World *world, size_t n_ended)
{
    size_t max = world->build->parallelism;
    if (world->setup.tool == TOOL_MAKE)
        max = world->governor.batch.slots;
    if (world->setup.tool >= TOOL_REQUESTS)
        max = 32;

    for (size_t i = 0; i < n_ended && world->setup.tool == TOOL_MAKE; i++)
        if (world->n_started < world->build->n_jobs && dice_chance(&world->dice, 0.7))
            tool_start_one(world);
    while (world->n_started < world->build->n_jobs && world->n_started - world->n_done < max)
        tool_start_one(world);
}

/* Returns how many jobs have ended. */
static size_t processes_advance(World *world)
{
    size_t n_ended = 0;
    unsigned n_running = 0;
    PROCESS_FOREACH(process, world) {
        Worker *worker = &process->worker;
        if (process->state != STATE_RUNNING)
            continue;

        process->frozen_usec = worker->want.frozen ? process->frozen_usec + TICK_USEC : 0;
        world->result.longest_freeze_usec = MAX(world->result.longest_freeze_usec, process->frozen_usec);
        if (!worker->want.frozen && !process->killed) {
            n_running += process->usec > 0;
            process->usec += TICK_USEC;
            process->swapped = less_by(process->swapped, MIB(2));
        }

        if (process->killed || process->usec >= job_usec(process->job)) {
            process->state = STATE_DONE;
            worker->sample.gone = world->alarm = true;
            n_ended += !process->killed;
        } else if (process_resident(process) > worker->want.high) {
            worker->sample.at_high = world->alarm = true;
        }
    }
    world->result.most_running = MAX(world->result.most_running, n_running);
    world->n_done += n_ended;
    return n_ended;
}

static uint64_t world_used(const World *world)
{
    uint64_t used = LEADER_BYTES;
    PROCESS_FOREACH(process, world)
        used += process_resident(process);
    return used;
}

/* At the budget it swaps if it can, and else kills the heaviest. */
static void kernel_enforce(World *world)
{
    uint64_t excess = less_by(world_used(world), world->build->budget), swap_free = world->setup.swap;
    if (excess == 0)
        return;

    Process *victim = world->processes;
    PROCESS_FOREACH(process, world) {
        swap_free = less_by(swap_free, process->state == STATE_RUNNING ? process->swapped : 0);
        if (process_resident(process) > process_resident(victim))
            victim = process;
    }
    if (swap_free >= excess)
        victim->swapped += excess;
    else if (victim->worker.batch.can_retry && victim->worker.batch.had_peers)
        victim->killed = victim->worker.batch.preempted = true;
    else
        world->result.failed = true;
}

static void world_measure(World *world)
{
    Sample *sample = &world->governor.sample;
    sample->now_usec = world->leader.sample.usec = world->now_usec;
    sample->used = sample->weight = world_used(world);
    sample->swap_free = world->setup.swap;

    PROCESS_FOREACH(process, world) {
        WorkerSample *own = &process->worker.sample;
        if (process->state != STATE_RUNNING)
            continue;
        own->usec = world->now_usec;
        own->cpu_usec = process->usec;
        own->resident = own->charged = process_resident(process);
        own->weight = own->resident + process->swapped;
        sample->weight += process->swapped;
        sample->swap_free = less_by(sample->swap_free, process->swapped);
    }
}

static void decision_apply(World *world, const Decision *decision)
{
    world->result.n_freezes += decision->action == ACTION_FREEZE;
    world->result.explained |= decision->action == ACTION_WARN && decision->reason == REASON_NO_ROOM;
    if (!decision->worker || decision->worker->is_leader)
        return;

    Process *process = CONTAINER_OF(decision->worker, Process, worker);
    process->killed |= decision->action == ACTION_KILL;
    if (decision->action == ACTION_RECLAIM && world->setup.swap > 0) {
        process->swapped += MIN(decision->amount, process_resident(process));
        world->result.n_paged_out++;
    }
}

static void world_step(World *world)
{
    Governor *governor = &world->governor;
    world->alarm = false;
    world_measure(world);
    if (world->governed)
        governor_step(governor);
    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
        decision_apply(world, decision);

    PROCESS_FOREACH(process, world) {
        Worker *worker = &process->worker;
        worker->sample.at_high = false;
        if (worker->sample.gone) {
            worker->sample.gone = false;
            governor_remove_worker(governor, worker);
            if (process->killed) {
                process->request.forecast = (Forecast){ worker->trend.peak, .cut_short = true };
                process_ask(world, process);
                world->result.n_retries++;
            }
        } else if (process->state == STATE_ASKING && process->request.admitted) {
            LIST_REMOVE(governor->batch.requests, &process->request);
            process_run(world, process);
        }
    }
}

static BuildResult world_run(const Build *build, BuildSetup setup, bool governed)
{
    _cleanup_free_ World *world = calloc(1, sizeof(World));
    if (!world)
        abort();
    *world = (World){ build, setup, governed, policy_defaults, .now_usec = SECONDS(1), .alarm = true };

    Policy *policy = &world->policy;
    policy->throttle.method = setup.tool == TOOL_MAKE ? THROTTLE_JOBSERVER : THROTTLE_FREEZE;
    if (setup.no_freezing)
        policy->throttle.method = THROTTLE_NONE;
    policy->throttle.max = build->parallelism;
    for (size_t i = 0; setup.bounded && i < build->n_jobs; i++)
        policy->workers.max =
            MAX(i > 0 ? policy->workers.max : 0, share_of(build->jobs[i].peak, PERCENT(105)));
    policy->workers.max_stall_usec = setup.max_stall_usec ? setup.max_stall_usec : PRESET_MAX_STALL_USEC;

    Governor *governor = &world->governor;
    governor_init(governor, policy);
    governor->sample = (Sample){ .budget = build->budget,
                                 .poll_usec = MSEC(build->enforced ? 100 : 50),
                                 .n_cpus = 64,
                                 .enforced = build->enforced };
    world->leader =
        (Worker){ .is_leader = true, .sample = { .weight = LEADER_BYTES, .resident = LEADER_BYTES } };
    if (governor_add_worker(governor, &world->leader) < 0)
        abort();

    /* One job at a time is the slowest that is not a hang. */
    uint64_t serial_usec = 0;
    ARRAY_FOREACH(job, build->jobs, build->n_jobs)
        serial_usec += job_usec(job) + 5 * TICK_USEC;

    BuildResult *result = &world->result;
    while (world->n_done < build->n_jobs && !result->failed && !result->hung) {
        if (world->alarm || world->now_usec >= governor->want.step_usec)
            world_step(world);
        tool_start(world, 0);

        world->now_usec += TICK_USEC;
        result->usec += TICK_USEC;
        tool_start(world, processes_advance(world));
        kernel_enforce(world);
        result->hung = result->usec > 2 * serial_usec;
    }
    governor_done(governor);
    return *result;
}

BuildResult build_govern(const Build *build, BuildSetup setup)
{
    Build governed = *build;
    governed.enforced |= setup.bounded;
    return world_run(&governed, setup, true);
}

BuildResult build_fixed(const Build *build, unsigned parallelism)
{
    Build fixed = *build;
    fixed.parallelism = parallelism;
    return world_run(&fixed, (BuildSetup){ .tool = TOOL_XARGS }, false);
}
