#include "sources/tree/tree.h"

#include "linux/file.h"
#include "linux/proc/cmdline.h"

#define COMMAND_KEPT 4096

/* A young process may still rewrite its command line, for which the kernel sends no event. */
#define RETITLE_AGE_USEC MINUTES(1)

/* Reads cmdline on a thread, since that can block on the process's mmap lock. */
typedef struct ProcRead {
    ThreadTask task;
    pid_t pid;
    uint64_t start_ticks;
    Text arguments;
} ProcRead;

static void proc_read_work(ThreadTask *task)
{
    ProcRead *read = CONTAINER_OF(task, ProcRead, task);
    proc_arguments_read(read->pid, &read->arguments);
}

static void process_take_arguments(Process *process, Text *arguments)
{
    program_name(process->stat.comm, arguments->data, process->name, sizeof(process->name));
    script_name(process->stat.comm, arguments->data, arguments->length, process->script,
                sizeof(process->script));
    subject_name(arguments->data, arguments->length, process->subject, sizeof(process->subject));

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
        /* An exec in the meantime makes the answer stale. */
        if (read->arguments.length > 0 && process->named_usec > 0)
            process_take_arguments(process, &read->arguments);
        process->dirty = tree->unsorted = true;
        workload_wake(tree->workload);
    }
    text_done(&read->arguments);
    free(read);
}

static bool proc_read_start(Process *process)
{
    Tree *tree = process->branch->tree;
    _cleanup_free_ ProcRead *read = process->is_reading ? NULL : malloc(sizeof(ProcRead));
    if (!read)
        return false;

    *read = (ProcRead){
        .task = { .work = proc_read_work, .done = proc_read_done, .owner = tree },
        .pid = process->pid,
        .start_ticks = process->stat.start_ticks,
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
    process->exited |= stat->thread != process->pid;

    if (renamed) {
        string_copy(process->name, sizeof(process->name), stat->comm);
        process->script[0] = process->subject[0] = '\0';
        process->named_usec = process->streams_usec = process->command_hash = process->lazy_found = 0;
        process->branch->tree->unsorted = true;
    }
    if (!stat->forked)
        process->inherited = process->inherited_swap = 0;

    uint64_t now = tree_now(process->branch->tree),
             named_age = less_by(process->named_usec, process->born_usec);
    recent_peak_add(&process->rss_peak, now, pages_to_bytes(stat->rss_pages));

    bool stale = process->named_usec == 0 ||
                 (named_age < RETITLE_AGE_USEC && now > process->named_usec + MAX(named_age, MSEC(500)));
    bool may_be_brief = tree_churns(process->branch->tree) && !process->branch->tree->detailed &&
                        now < process->born_usec + CHURN_WAIT_USEC;
    if (stale && may_be_brief)
        process->dirty = true;
    else if (stale && proc_read_start(process))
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

void process_describe(const Process *process, const char *subject, char ret[static WORKER_NAME_SIZE])
{
    subject = streq(subject, process->script) ? "" : subject;
    Text name = TEXT_FIXED(3 * WORKER_NAME_SIZE);
    text_addf(&name, "%s%s%s%s%s", process->name, process->script[0] ? " " : "", process->script,
              subject[0] ? " " : "", subject);
    string_copy(ret, WORKER_NAME_SIZE, name.data);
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
