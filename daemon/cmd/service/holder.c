#include "cmd/service/holder.h"

#include "base/strv.h"
#include "linux/cgroup/host.h"
#include "linux/file.h"
#include "linux/systemd/unit-name.h"

#define WAIT_MIN_USEC SECONDS(1) /* lets a process that is still allocating show its size */
#define WAIT_MAX_USEC MINUTES(1)
#define REPEAT_USEC MINUTES(5)
#define PROCESS_MIN MIB(1)

/* One process, and then all those of the same name in the same unit. */
typedef struct Holder {
    char unit[UNIT_NAME_SIZE];
    char name[COMM_SIZE];
    pid_t pid; /* the largest */
    unsigned n_processes;
    uint64_t bytes;
} Holder;

typedef struct Scan {
    ThreadTask task;
    Holder *holders;
    size_t n, capacity;
} Scan;

static int program_compare(const Holder *a, const Holder *b)
{
    int by_unit = strcmp(a->unit, b->unit);
    return by_unit != 0 ? by_unit : strcmp(a->name, b->name);
}

static int holder_compare(const void *a, const void *b)
{
    const Holder *x = a, *y = b;
    int by_program = program_compare(x, y);
    return by_program != 0 ? by_program : (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

static void process_add(Scan *scan, pid_t pid)
{
    ProcMemory memory;
    ProcStat stat;
    CgroupPath path;
    if (proc_memory_read(pid, &memory) < 0 || memory.anonymous < PROCESS_MIN ||
        proc_stat_read(pid, &stat) < 0 || ARRAY_RESERVE(scan->holders, scan->capacity, scan->n + 1) < 0)
        return;

    Holder *holder = &scan->holders[scan->n++];
    *holder = (Holder){ .pid = pid, .n_processes = 1, .bytes = memory.anonymous };
    string_copy(holder->name, sizeof(holder->name), stat.comm);
    if (proc_cgroup_read(pid, "", path.text, sizeof(path.text)) == 0)
        unit_from_cgroup(path.text, holder->unit);
}

static void scan_work(ThreadTask *task)
{
    Scan *scan = CONTAINER_OF(task, Scan, task);
    _cleanup_(pids_done) Pids pids = { 0 };
    proc_list(&pids);
    ARRAY_FOREACH(pid, pids.items, pids.n)
        process_add(scan, *pid);
    if (scan->n == 0)
        return;

    qsort(scan->holders, scan->n, sizeof(Holder), holder_compare);
    Holder *last = scan->holders;
    for (size_t i = 1; i < scan->n; i++) {
        if (program_compare(last, &scan->holders[i]) == 0) {
            last->bytes += scan->holders[i].bytes;
            last->n_processes++;
        } else {
            *++last = scan->holders[i];
        }
    }
    scan->n = (size_t)(last - scan->holders) + 1;
}

static bool worker_holds(Worker *worker, const Holder *holder, const char *cgroup)
{
    return (worker->unit && streq(worker->unit, holder->unit)) ||
           (worker->container && cgroup_is_within(cgroup, member_of(worker)->group->path));
}

static bool holder_is_governed(const Engine *engine, const Holder *holder)
{
    CgroupPath path = { "" };
    proc_cgroup_read(holder->pid, "", path.text, sizeof(path.text));
    LIST_FOREACH(workload, engine->workloads) {
        if (workload_find_pid(workload, holder->pid) || strv_contains(workload->named_units, holder->unit))
            return true;
        WORKER_FOREACH(worker, &workload->governor)
            if (worker_holds(worker, holder, path.text))
                return true;
    }
    return false;
}

/* Shared memory belongs to no one process, so it is a holder of its own, with no PID. */
static Holder largest_find(const Engine *engine, const Scan *scan)
{
    Holder largest = { 0 };
    uint64_t swap_free;
    host_sysinfo(&swap_free, &largest.bytes);
    LIST_FOREACH(workload, engine->workloads)
        largest.bytes = less_by(largest.bytes, workload->governor.sample.shared);

    ARRAY_FOREACH(holder, scan->holders, scan->n)
        if (holder->bytes > largest.bytes && !holder_is_governed(engine, holder))
            largest = *holder;
    return largest;
}

static void holder_report(Engine *engine, const Holder *holder)
{
    Text text = TEXT_FIXED(512);
    if (holder->pid == 0)
        text_add(&text, "shared memory (tmpfs files or segments)");
    else
        text_addf(&text, "process %d (%s)", holder->pid, holder->name);
    if (holder->n_processes > 1)
        text_addf(&text, " with %u more of that name", holder->n_processes - 1);
    if (holder->unit[0])
        text_addf(&text, " in %s", holder->unit);

    Decision decision = { ACTION_WARN,          REASON_HOST_HOLDER,     .pid = holder->pid,
                          .name = holder->name, .bytes = holder->bytes, .detail = text.data };
    engine_report(engine, "memgov", &decision);
}

static void search_end(HolderSearch *search, const Scan *scan)
{
    uint64_t now = now_usec();
    search->wait_usec = MIN(2 * search->wait_usec, WAIT_MAX_USEC);
    search->due_usec = now + search->wait_usec;

    /* One that holds much less than is missing is not the cause. */
    Holder largest = largest_find(search->engine, scan);
    bool is_news = now >= search->logged_usec + REPEAT_USEC || largest.bytes > 2 * search->logged_bytes;
    if (largest.bytes < search->shortfall / 2 || !is_news)
        return;

    search->logged_bytes = largest.bytes;
    search->logged_usec = now;
    holder_report(search->engine, &largest);
}

static void scan_done(ThreadTask *task)
{
    Scan *scan = CONTAINER_OF(task, Scan, task);
    if (task->owner)
        search_end(task->owner, scan);
    free(scan->holders);
    free(scan);
}

void holder_search_step(HolderSearch *search, uint64_t shortfall)
{
    search->shortfall = shortfall;
    if (search->due_usec == 0) {
        search->wait_usec = WAIT_MIN_USEC;
        search->due_usec = now_usec() + WAIT_MIN_USEC;
    }

    Scan *scan = now_usec() >= search->due_usec ? malloc(sizeof(Scan)) : NULL;
    if (!scan)
        return;
    *scan = (Scan){ .task = { scan_work, scan_done, search } };
    if (thread_pool_submit(search->engine->threads, &scan->task) < 0)
        free(scan);
    else
        search->due_usec = NEVER;
}

void holder_search_stop(HolderSearch *search)
{
    thread_pool_disown(search->engine->threads, search);
    search->due_usec = 0;
}
