#include "sources/tree/tree.h"

#include "linux/file.h"
#include "linux/proc/cmdline.h"

#define COMMAND_KEPT 4096

/* A young process may still rewrite its command line, for which the kernel sends no event. */
#define RETITLE_AGE_USEC MINUTES(1)

#define ROLLUP_MIN KIB(256)
#define ROLLUP_IDLE_USEC SECONDS(30)

#define VFORK_AGE_USEC SECONDS(5)
#define VFORK_FAULTS 256

/* Reads cmdline and smaps_rollup on a thread, since both can block on the process's mmap lock. */
typedef struct ProcRead {
    ThreadTask task;
    pid_t pid;
    uint64_t start_ticks;
    bool wants_arguments, wants_rollup;
    Text arguments;
    SmapsRollup rollup;
} ProcRead;

static void proc_read_work(ThreadTask *task)
{
    ProcRead *read = CONTAINER_OF(task, ProcRead, task);
    if (read->wants_arguments)
        proc_arguments_read(read->pid, &read->arguments);
    if (read->wants_rollup)
        read->wants_rollup = proc_smaps_rollup_read(read->pid, &read->rollup) == 0;
}

static void process_take_arguments(Process *process, Text *arguments)
{
    program_name(process->stat.comm, arguments->data, process->name, sizeof(process->name));
    script_name(process->stat.comm, arguments->data, arguments->length, process->script,
                sizeof(process->script));

    arguments_flatten(arguments);
    free(process->command);
    process->command = strndup(arguments->data, COMMAND_KEPT);
    if (process == process->branch->top)
        process->branch->member.worker.command = process->command;
    process->command_hash = hash_bytes(HASH_SEED, arguments->data, arguments->length);
}

static void proc_read_done(ThreadTask *task)
{
    ProcRead *read = CONTAINER_OF(task, ProcRead, task);
    Tree *tree = task->owner;
    Process *process = tree ? tree_find(tree, read->pid) : NULL;

    if (process && process->stat.start_ticks == read->start_ticks) {
        process->is_reading = false;
        tree->changed = true;
        if (read->wants_rollup) {
            process->inherited = MIN(process->inherited, read->rollup.anonymous_in_common);
            process->inherited_swap = process->stat.forked ? read->rollup.swapped_in_common : 0;
            process->shared_part = read->rollup.shared_part;
        }
        /* An exec in the meantime makes the answer stale. */
        if (read->arguments.length > 0 && process->named_usec > 0)
            process_take_arguments(process, &read->arguments);
        if (read->wants_arguments || process->named_usec == 0) {
            process->dirty = tree->unsorted = true;
            workload_wake(tree->workload);
        }
    }
    text_done(&read->arguments);
    free(read);
}

static bool proc_read_start(Process *process, bool wants_arguments, bool wants_rollup)
{
    Tree *tree = process->branch->tree;
    _cleanup_free_ ProcRead *read = process->is_reading ? NULL : malloc(sizeof(ProcRead));
    if (!read)
        return false;

    *read = (ProcRead){
        .task = { .work = proc_read_work, .done = proc_read_done, .owner = tree },
        .pid = process->pid,
        .start_ticks = process->stat.start_ticks,
        .wants_arguments = wants_arguments,
        .wants_rollup = wants_rollup,
    };
    process->is_reading = thread_pool_submit(tree->workload->engine->threads, &read->task) == 0;
    if (process->is_reading)
        read = NULL;
    return process->is_reading;
}

void process_take_stat(Process *process, const ProcStat *stat)
{
    bool renamed =
        !process->known || process->stat.forked != stat->forked || !streq(process->stat.comm, stat->comm);
    process->stat = *stat;
    process->known = true;
    process->dirty = false;

    if (renamed) {
        string_copy(process->name, sizeof(process->name), stat->comm);
        process->script[0] = '\0';
        process->named_usec = process->command_hash = 0;
        process->branch->tree->unsorted = true;
    }
    if (!stat->forked)
        process->inherited = process->inherited_swap = 0;

    uint64_t now = tree_now(process->branch->tree),
             named_age = less_by(process->named_usec, process->born_usec);
    bool stale = process->named_usec == 0 ||
                 (named_age < RETITLE_AGE_USEC && now > process->named_usec + MAX(named_age, MSEC(500)));
    if (stale && proc_read_start(process, true, false))
        process->named_usec = now;
}

int process_refresh(Process *process)
{
    ProcStat stat;
    int r = proc_stat_read(process->pid, &stat);
    if (r < 0)
        return r;
    if (stat.dead || (process->known && stat.start_ticks != process->stat.start_ticks))
        return -ESRCH;

    process_take_stat(process, &stat);
    return 0;
}

/* Until its page tables have been read, a fork is taken to share all that it can with its parent. */
static uint64_t inherited_guess(const Process *process)
{
    ProcMemory parent;
    if (!process->stat.forked || !tree_find(process->branch->tree, process->parent) ||
        proc_memory_read(process->parent, &parent) < 0)
        return 0;
    return MIN(process->memory.anonymous, parent.anonymous);
}

/* smaps_rollup walks the page tables, so it is read less often for a large process. */
static void rollup_request(Process *process)
{
    uint64_t swapped = process->stat.forked ? process->memory.swapped : 0;
    if (process->inherited + swapped < ROLLUP_MIN && process->memory.shared < ROLLUP_MIN)
        return;

    uint64_t now = tree_now(process->branch->tree);
    uint64_t interval = MSEC(250 + (process->memory.anonymous + process->memory.shared) / MIB(1));
    if (process->stat.faults == process->rollup_faults)
        interval = ROLLUP_IDLE_USEC;

    if ((process->rollup_usec == 0 || now >= process->rollup_usec + interval) &&
        proc_read_start(process, false, true)) {
        process->rollup_usec = now;
        process->rollup_faults = process->stat.faults;
    }
}

/* A child of vfork uses its parent's page tables, which show every page as its own. */
static bool process_may_be_vforked(const Process *process)
{
    return process->stat.forked && process->stat.faults < VFORK_FAULTS &&
           tree_now(process->branch->tree) < process->born_usec + VFORK_AGE_USEC;
}

void process_weigh(Process *process)
{
    bool same = process->weighed && process->weighed_faults == process->stat.faults &&
                process->weighed_pages == process->stat.rss_pages;
    /* An exiting process shows no memory, so its last weight is kept. */
    if (!same && (process->stat.rss_pages == 0 || proc_memory_read(process->pid, &process->memory) < 0))
        return;

    bool vforked = process_may_be_vforked(process);
    if (!process->weighed || (vforked && !same))
        process->inherited = inherited_guess(process);
    process->weighed = true;
    process->weighed_faults = process->stat.faults;
    process->weighed_pages = process->stat.rss_pages;
    if (!vforked)
        rollup_request(process);

    /* Before Linux 5.3 smaps_rollup has no Pss_Shmem, so a fork's shared memory is counted for its parent. */
    if (process->shared_part == UNLIMITED && process->stat.forked)
        process->shared_part = 0;
    process->resident = less_by(process->memory.anonymous, process->inherited) + process_shared(process);
    process->weight = process->resident + less_by(process->memory.swapped, process->inherited_swap);
}

int process_send(Process *process, int signal)
{
    Branch *branch = process->branch;
    int r = process->known ? 0 : process_refresh(process);
    if (r < 0)
        return r;

    int pidfd = process == branch->top && branch->top_exit ? sd_event_source_get_io_fd(branch->top_exit) : -1;
    return process_signal(process->pid, process->stat.start_ticks, pidfd, signal);
}

typedef struct Stopped {
    pid_t pid;
    uint64_t start_ticks;
} Stopped;

static void stop_undo(const void *data)
{
    const Stopped *stopped = data;
    process_signal(stopped->pid, stopped->start_ticks, -1, SIGCONT);
}

void process_set_stopped(Process *process, bool stopped)
{
    Workload *workload = process->branch->tree->workload;
    Guardian *guardian = workload->engine->guardian;
    if (process->stopped && tree_guard(process->branch->tree, process->stop_undo_id, true)) {
        process->stopped = false;
        process->stop_undo_id = guardian_remove(guardian, process->stop_undo_id);
    }
    if (process->stopped == stopped || !process->known)
        return;

    if (stopped) {
        Stopped data = { process->pid, process->stat.start_ticks };
        process->stop_undo_id =
            process->branch->tree->may_stop ? guardian_add(guardian, stop_undo, &data, sizeof(data)) : 0;
        tree_guard(process->branch->tree, process->stop_undo_id, true);
        process->stopped = process->stop_undo_id > 0 && process_send(process, SIGSTOP) == 0;
        if (process->stop_undo_id <= 0)
            workload_warn_ratelimited(
                workload, REASON_FAILED, 0,
                "cannot freeze process %d: it has no cgroup of its own, and nothing would "
                "continue it after a crash",
                process->pid);
    } else {
        int r = process_send(process, SIGCONT);
        process->stopped = r < 0 && r != -ESRCH;
    }
    if (!process->stopped)
        process->stop_undo_id = guardian_remove(guardian, process->stop_undo_id);
}
