#include "engine/continuous.h"

#include "engine/workload.h"
#include "linux/cgroup/page-out.h"
#include "linux/file.h"
#include "linux/swap-areas.h"
#include "linux/timer.h"

/* The units of a larger fleet take turns, so that a round costs the same at any size. */
#define GROUPS_PER_ROUND 32

#define KEY "reclaim.continuous"

typedef struct Request {
    char *cgroup;
    uint64_t bytes;
    PageOutCost cost;
    int error;
    ContinuousGroup *group; /* NULL once it has gone; not for the thread */
} Request;

struct ContinuousRound {
    ThreadTask task;
    Request requests[GROUPS_PER_ROUND];
    size_t n_requests;
};

/*
 * A process tree is paged out as one, since workers share pages, which are charged to one cgroup and stall
 * another. But a request for the whole cannot leave out a protected worker: memory.low only puts it last.
 */
static bool workload_is_one_group(const Workload *workload)
{
    if (!workload->group)
        return false;
    WORKER_FOREACH(worker, &workload->governor)
        if (worker->is_protected && !worker->is_leader)
            return false;
    return true;
}

/* The cgroup that the worker stands for, or NULL. */
static const CgroupStat *worker_group(const Workload *workload, Worker *worker, bool is_one_group)
{
    if (is_one_group)
        return worker->is_leader ? workload->group : NULL;
    return worker_is_governable(worker) ? member_of(worker)->group : NULL;
}

static int groups_error(const Governor *governor)
{
    WORKER_FOREACH(worker, governor)
        if (continuous_group_counts(worker->continuous) && worker->continuous->error < 0)
            return worker->continuous->error;
    return 0;
}

static void problem_raise(Workload *workload, bool minor, const char *why, const char *fix)
{
    workload_raise(workload, &(Problem){ REASON_NO_RECLAIM, KEY, fix, .minor = minor }, KEY " %s", why);
}

static void problems_update(Workload *workload)
{
    const Problem *unenforced = problems_find(workload->problems, REASON_NO_ENFORCEMENT, NULL);
    int error = groups_error(&workload->governor);
    ContinuousHalt halt = workload->governor.continuous.halt;

    if (unenforced)
        problem_raise(workload, false, "has no effect without cgroups",
                      unenforced->fix ?: "'memgov doctor' tells how to get them");
    else if (error == -ENODATA)
        problem_raise(workload, false, "has no effect without the memory pressure that steers it",
                      "add psi=1 to the kernel's command line, and leave cgroup.pressure at 1");
    else if (error < 0)
        problem_raise(workload, false, "has no effect, as memory.reclaim cannot be written",
                      "use Linux 5.19 or later, and a cgroup that memgov may write to");
    else if (halt == CONTINUOUS_INCOMPRESSIBLE)
        problem_raise(workload, false, "has stopped, as what zram holds does not compress",
                      "swap to a disk, or remove the key");
    else if (halt == CONTINUOUS_SWAP_FULL)
        problem_raise(workload, true, "waits, to leave the last quarter of swap for a shortage", "add swap");
    else if (halt == CONTINUOUS_WRITES_SPENT)
        problem_raise(workload, true,
                      "waits for the next day, as it has written reclaim.daily_writes to disk",
                      "raise reclaim.daily_writes, or swap to zram");
    else
        workload_clear(workload, REASON_NO_RECLAIM, KEY);
}

static void round_end(Workload *workload)
{
    Decision decision;
    if (continuous_summarize(&workload->governor, now_usec(), &decision))
        workload_report(workload, &decision, NULL);
    problems_update(workload);
    timer_arm(workload->continuous.timer, continuous_due_usec(&workload->governor));
}

static void round_work(ThreadTask *task)
{
    ContinuousRound *round = CONTAINER_OF(task, ContinuousRound, task);
    ARRAY_FOREACH(request, round->requests, round->n_requests)
        request->error = page_out_cold(request->cgroup, request->bytes, &request->cost);
}

static void round_free(ContinuousRound *round)
{
    ARRAY_FOREACH(request, round->requests, round->n_requests)
        free(request->cgroup);
    free(round);
}

static void round_done(ThreadTask *task)
{
    ContinuousRound *round = CONTAINER_OF(task, ContinuousRound, task);
    Workload *workload = task->owner;
    if (workload) {
        ARRAY_FOREACH(request, round->requests, round->n_requests) {
            continuous_finished(&workload->governor, request->group, request->cost.freed,
                                request->cost.cpu_usec);
            if (request->error < 0 && request->error != -ENOENT && request->error != -ENODEV)
                workload_warn_ratelimited(workload, REASON_FAILED, request->error, "cannot page out %s",
                                          request->cgroup);
        }
        workload->continuous.round = NULL;
        round_end(workload);
    }
    round_free(round);
}

/* Returns the bytes to ask of it. */
static uint64_t group_visit(Governor *governor, ContinuousGroup *group, const char *cgroup)
{
    PagingStat stat;
    int r = paging_stat_read(cgroup, &stat);
    group->error = r == -ENODATA || r == -EACCES ? r : 0;
    if (r < 0)
        return 0;

    ContinuousSample sample = {
        .usec = now_usec(),
        .anonymous = stat.memory.anonymous + stat.memory.shared,
        .cache = stat.memory.cache,
        .swapped = less_by(stat.swapped, stat.memory.swap_cached),
        .zswapped = stat.zswapped,
        .zswap = stat.zswap,
        .stall_usec = stat.stall_usec,
        .swap_refaults = stat.swap_refaults,
        .file_refaults = stat.memory.refaults,
    };
    return continuous_decide(governor, group, &sample);
}

static void round_fill(Workload *workload, ContinuousRound *round)
{
    Governor *governor = &workload->governor;
    bool is_one_group = workload_is_one_group(workload);
    for (size_t i = 0, n_visited = 0; i < governor->n_workers && n_visited < GROUPS_PER_ROUND; i++) {
        Worker *worker = governor->workers[workload->continuous.next++ % governor->n_workers];
        const CgroupStat *group = worker_group(workload, worker, is_one_group);
        if (worker->continuous)
            worker->continuous->is_skipped = !group;
        if (!group)
            continue;

        n_visited++;
        if (!worker->continuous)
            worker->continuous = calloc(1, sizeof(ContinuousGroup));
        uint64_t bytes = worker->continuous ? group_visit(governor, worker->continuous, group->path) : 0;
        char *cgroup = bytes > 0 ? strdup(group->path) : NULL;
        if (cgroup)
            round->requests[round->n_requests++] = (Request){ cgroup, bytes, .group = worker->continuous };
    }
}

static int on_round_due(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Workload *workload = userdata;
    SwapAreas areas = swap_areas_read();
    SwapSample swap = { .size = areas.size,
                        .used = areas.used,
                        .zram_ram = areas.zram_ram,
                        .zram_used = areas.zram_used,
                        .to_disk = areas.next_is_disk };
    continuous_begin(&workload->governor, now_usec(), &swap);

    ContinuousRound *round = calloc(1, sizeof(ContinuousRound));
    if (round) {
        round->task = (ThreadTask){ .work = round_work, .done = round_done, .owner = workload };
        round_fill(workload, round);
        if (round->n_requests > 0 && thread_pool_submit(workload->engine->threads, &round->task) >= 0) {
            workload->continuous.round = round;
            return 0;
        }
        round_free(round);
    }
    round_end(workload);
    return 0;
}

void continuous_reclaimer_forget(Workload *workload, Worker *worker)
{
    ContinuousRound *round = workload->continuous.round;
    for (size_t i = 0; round && i < round->n_requests; i++)
        if (round->requests[i].group == worker->continuous)
            round->requests[i].group = NULL;
    free(TAKE_PTR(worker->continuous));
}

int continuous_reclaimer_configure(Workload *workload)
{
    ContinuousReclaimer *reclaimer = &workload->continuous;
    bool is_on = policy_reclaims_continuously(workload->policy);
    if (is_on && !reclaimer->timer) {
        int r = timer_new(workload->engine->event, on_round_due, workload, &reclaimer->timer);
        if (r < 0)
            return r;
        timer_arm(reclaimer->timer, now_usec() + CONTINUOUS_ROUND_USEC);
    } else if (!is_on && reclaimer->timer) {
        WORKER_FOREACH(worker, &workload->governor)
            continuous_reclaimer_forget(workload, worker);
        if (reclaimer->round)
            reclaimer->round->task.owner = NULL;
        sd_event_source_disable_unref(reclaimer->timer);
        *reclaimer = (ContinuousReclaimer){ 0 };
        workload_clear(workload, REASON_NO_RECLAIM, KEY);
    }
    return 0;
}
