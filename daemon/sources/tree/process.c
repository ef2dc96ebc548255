#include "sources/tree/tree.h"

#include "linux/file.h"
#include "linux/proc/cmdline.h"

#define COMMAND_KEPT 4096
/* Each answer holds a copy until the event loop takes it. A whole pool's would leave the heap full of holes.
 */
#define READS_MAX 64

/* A young process may still rewrite its command line, for which the kernel sends no event. */
#define RETITLE_AGE_USEC MINUTES(1)

/* Reads cmdline on a thread, since that can block on the process's mmap lock. */
typedef struct ProcRead {
    ThreadTask task;
    pid_t pid;
    uint64_t start_ticks;
    char comm[COMM_SIZE];

    char name[WORKER_NAME_SIZE], script[WORKER_NAME_SIZE], subject[WORKER_NAME_SIZE];
    char *command; /* NULL if the read failed */
    uint64_t command_hash;
} ProcRead;

static void proc_read_work(ThreadTask *task)
{
    ProcRead *read = CONTAINER_OF(task, ProcRead, task);
    _cleanup_(text_done) Text arguments = { 0 };
    proc_arguments_read(read->pid, &arguments);
    if (arguments.length == 0)
        return;

    program_name(read->comm, arguments.data, read->name, sizeof(read->name));
    script_name(read->comm, arguments.data, arguments.length, read->script, sizeof(read->script));
    subject_name(arguments.data, arguments.length, read->subject, sizeof(read->subject));
    arguments_flatten(&arguments);
    read->command = strndup(arguments.data, COMMAND_KEPT);
    read->command_hash = hash_bytes(HASH_SEED, arguments.data, arguments.length);
}

static void process_set_subjects(Process *process, const char *script, const char *subject)
{
    StringPool *strings = &process->branch->tree->strings;
    process->script = string_pool_replace(strings, process->script, script) ?: "";
    process->subject = string_pool_replace(strings, process->subject, subject) ?: "";
}

static void process_take_names(Process *process, const ProcRead *read)
{
    Branch *branch = process->branch;
    string_copy(process->name, sizeof(process->name), read->name);
    process_set_subjects(process, read->script, read->subject);
    process->command = string_pool_replace(&branch->tree->strings, process->command, read->command);
    if (process == branch->top)
        branch->member.worker.command = process->command;
    process->command_hash = read->command_hash;
}

static void proc_read_done(ThreadTask *task)
{
    ProcRead *read = CONTAINER_OF(task, ProcRead, task);
    Tree *tree = task->owner;
    Process *process = tree ? tree_find(tree, read->pid) : NULL;
    if (tree && tree->n_reads-- == READS_MAX)
        tree_measure_again(tree, 0);

    if (process && process->stat.start_ticks == read->start_ticks) {
        process->is_reading = false;
        tree->changed = true;
        /* An exec in the meantime makes the answer stale. */
        if (read->command && process->named_usec > 0)
            process_take_names(process, read);
        process->dirty = tree->unsorted = true;
        workload_wake(tree->workload);
    }
    free(read->command);
    free(read);
}

static bool proc_read_start(Process *process)
{
    Tree *tree = process->branch->tree;
    _cleanup_free_ ProcRead *read =
        process->is_reading || tree->n_reads == READS_MAX ? NULL : malloc(sizeof(ProcRead));
    if (!read)
        return false;

    *read = (ProcRead){
        .task = { .work = proc_read_work, .done = proc_read_done, .owner = tree },
        .pid = process->pid,
        .start_ticks = process->stat.start_ticks,
    };
    string_copy(read->comm, sizeof(read->comm), process->stat.comm);
    process->is_reading = thread_pool_submit(tree->workload->engine->threads, &read->task) == 0;
    if (process->is_reading)
        read = NULL;
    tree->n_reads += process->is_reading;
    return process->is_reading;
}

void process_name_if_due(Process *process)
{
    /* Until its exec, the command of `run` has memgov's own command line. */
    if (process->stat.forked && process->parent == 0 &&
        children_have(&process->branch->tree->workload->engine->children, process->pid))
        return;

    const Tree *tree = process->branch->tree;
    uint64_t now = tree_now(tree), named_age = less_by(process->named_usec, process->born_usec);
    bool stale = process->named_usec == 0 ||
                 (process->ran_usec > process->named_usec && named_age < RETITLE_AGE_USEC &&
                  now > process->named_usec + MAX(named_age, MSEC(500)));
    bool may_be_brief = tree_churns(tree) && !tree->detailed && now < process->born_usec + CHURN_WAIT_USEC;
    if (stale && may_be_brief)
        process->dirty = true;
    else if (stale && proc_read_start(process))
        process->named_usec = now;
}

void process_note_activity(Process *process)
{
    const Tree *tree = process->branch->tree;
    uint64_t cpu_nsec = proc_cpu_nsec(process->pid);
    /* A cgroup is charged for whatever others add to a sleeping process. */
    uint64_t sleep_usec = process->branch->cgroup ? tree_sleep_max_usec(tree) : SLEEP_USEC;

    /* The clock of a running process lags by up to a tick. */
    if (cpu_nsec == 0 || cpu_nsec != process->cpu_nsec || process->stat.runnable ||
        tree_now(tree) >= process->ran_usec + sleep_usec)
        process->ran_usec = tree_now(tree);
    process->cpu_nsec = cpu_nsec;
}

void process_take_stat(Process *process, const ProcStat *stat)
{
    bool renamed =
        !process->known || process->stat.forked != stat->forked || !streq(process->stat.comm, stat->comm);
    process->stat = *stat;
    process->stat_usec = tree_now(process->branch->tree);
    process->known = true;
    process->dirty = false;
    process->exited |= stat->thread != process->pid;

    if (renamed) {
        string_copy(process->name, sizeof(process->name), stat->comm);
        process_set_subjects(process, "", "");
        process->named_usec = process->streams_usec = process->command_hash = process->lazy_found = 0;
        process->branch->tree->unsorted = true;
    }
    if (!stat->forked)
        process->inherited = process->inherited_swap = 0;

    recent_peak_add(&process->rss_peak, tree_now(process->branch->tree), pages_to_bytes(stat->rss_pages));
    process_name_if_due(process);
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
    char name[3 * WORKER_NAME_SIZE], *end = stpcpy(name, process->name);
    if (process->script[0])
        end = stpcpy(stpcpy(end, " "), process->script);
    if (subject[0])
        stpcpy(stpcpy(end, " "), subject);
    string_copy(ret, WORKER_NAME_SIZE, name);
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
