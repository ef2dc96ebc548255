#include "engine/idle-watch.h"

#include <time.h>
#include <unistd.h>

#include "engine/workload.h"
#include "linux/file.h"
#include "linux/sockets/serving.h"

#define WATCHES_MAX 4        /* of one workload at a time */
#define WATCH_USEC MSEC(100) /* after this, the core hears that the worker is busy */
#define STALE_USEC MSEC(5)   /* a check that had to wait longer, for a CPU or the loop, is made again */

/* The pause after a check is this many times its CPU time, so a watch takes a tenth of a CPU at most. */
#define REST_FACTOR 9
#define REST_MIN_USEC MSEC(1)
#define REST_MAX_USEC SECONDS(1)

struct IdleWatch {
    ThreadTask task; /* owned by the member */
    bool running;
    Serving serving;
    int result;
    uint64_t stale_usec, rested_usec;
};

static void watch_free(IdleWatch *watch)
{
    serving_done(&watch->serving);
    free(watch);
}

static uint64_t thread_cpu_usec(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return SECONDS((uint64_t)time.tv_sec) + (uint64_t)time.tv_nsec / 1000;
}

static void watch_work(ThreadTask *task)
{
    IdleWatch *watch = CONTAINER_OF(task, IdleWatch, task);
    uint64_t end_usec = now_usec() + WATCH_USEC;
    do {
        usleep((useconds_t)less_by(watch->rested_usec, now_usec()));
        uint64_t start_usec = now_usec(), start_cpu_usec = thread_cpu_usec();
        watch->result = serving_check(&watch->serving);
        uint64_t cpu_usec = thread_cpu_usec() - start_cpu_usec;

        uint64_t rest_usec = watch->result < 0 ? REST_MAX_USEC : REST_FACTOR * cpu_usec;
        watch->stale_usec = start_usec + 2 * cpu_usec + STALE_USEC;
        watch->rested_usec = now_usec() + CLAMP(rest_usec, REST_MIN_USEC, REST_MAX_USEC);
    } while (watch->result > 0 && now_usec() < end_usec);
}

/* A worker whose connections cannot be seen counts as busy, so that no work is lost. */
static void result_take(Member *member, int result)
{
    if (result < 0)
        workload_raise(member->workload,
                       &(Problem){ REASON_NO_EFFECT, "recycle.busy",
                                   .fix =
                                       "run memgov as the worker's user or with CAP_SYS_PTRACE, and allow it "
                                       "pidfd_getfd(2); or use another check" },
                       "a worker's connections cannot be read (%s), so it counts as busy", strerror(-result));
    else
        workload_clear(member->workload, REASON_NO_EFFECT, "recycle.busy");
    worker_answer_connections(&member->worker, result != 0, now_usec());
}

static void watch_done(ThreadTask *task)
{
    IdleWatch *watch = CONTAINER_OF(task, IdleWatch, task);
    Member *member = task->owner;
    watch->running = false;
    if (!member) {
        watch_free(watch);
        return;
    }

    bool is_stale = watch->result == 0 && now_usec() > watch->stale_usec;
    result_take(member, is_stale ? 1 : watch->result);
    if (member->worker.recycle.between_requests)
        workload_step(member->workload);
    else
        workload_wake(member->workload);
}

/* A leader's or a command's workers go with it. Any other worker may share a listener with its parent or a
 * sibling. */
static int pids_list(Member *member, Serving *serving)
{
    const Workload *workload = member->workload;
    ProcStat stat;
    serving->pids.n = serving->relatives.n = 0;
    int r = workload->source->member_pids(member, &serving->pids);
    if (r >= 0 && member->worker.pid > 0 && proc_stat_read(member->worker.pid, &stat) == 0 && stat.ppid > 0)
        r = pids_add(&serving->relatives, stat.ppid);

    WORKER_FOREACH(other, &workload->governor) {
        if (r < 0 || other == &member->worker || other->sample.gone)
            continue;
        if (member->worker.is_leader || (member->worker.is_command && !other->is_command))
            r = workload->source->member_pids(member_of(other), &serving->pids);
        else if (other->pid > 0 && other->identity == member->worker.identity &&
                 (other->is_leader || serving->relatives.n < 2))
            r = pids_add(&serving->relatives, other->pid);
    }
    return r;
}

static int watch_start(Member *member)
{
    if (!member->idle_watch)
        member->idle_watch = calloc(1, sizeof(IdleWatch));
    IdleWatch *watch = member->idle_watch;
    int r = watch ? pids_list(member, &watch->serving) : -ENOMEM;
    if (r < 0)
        return r;

    watch->task = (ThreadTask){ .work = watch_work, .done = watch_done, .owner = member };
    r = thread_pool_submit(member->workload->engine->threads, &watch->task);
    watch->running = r >= 0;
    return r;
}

static bool is_watched(Worker *worker)
{
    return member_of(worker)->idle_watch && member_of(worker)->idle_watch->running;
}

/* The one that has waited longest, so that each gets its turn. */
static Worker *worker_next(const Governor *governor)
{
    Worker *next = NULL;
    ACTIVE_WORKER_FOREACH(worker, governor)
        if (worker->want.connections && !is_watched(worker) &&
            (!next || worker->recycle.serving_usec < next->recycle.serving_usec))
            next = worker;
    return next;
}

void idle_watches_step(Workload *workload)
{
    const Governor *governor = &workload->governor;
    size_t n_running = 0;
    ACTIVE_WORKER_FOREACH(worker, governor) {
        n_running += is_watched(worker);
        if (!is_watched(worker) &&
            (worker->recycle.cause == REASON_NONE || worker->recycle.phase > PHASE_OVERLAPPING))
            idle_watch_forget(member_of(worker));
    }

    for (Worker *worker; n_running < WATCHES_MAX && (worker = worker_next(governor)); n_running++) {
        int r = watch_start(member_of(worker));
        if (r < 0)
            result_take(member_of(worker), r);
    }
}

/* A watch that is running is freed when its thread returns. */
void idle_watch_forget(Member *member)
{
    IdleWatch *watch = TAKE_PTR(member->idle_watch);
    if (watch && watch->running)
        watch->task.owner = NULL;
    else if (watch)
        watch_free(watch);
}
