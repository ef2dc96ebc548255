#include "cmd/run/runtimes/heap-watch.h"

#include <fcntl.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/proc/cmdline.h"

#define ENVIRONMENT_MAX ((size_t)MIB(1))

/* The last sample comes a little before the end. */
#define NEAR_LIMIT PERCENT(75)

typedef struct Heap {
    Runtime runtime;
    uint64_t limit; /* 0 until it has been read */
} Heap;

/* The command line is read here again: the tree keeps only its start, and loses it if a program sets a title.
 */
typedef struct HeapRead {
    ThreadTask task; /* owned by the watch */
    pid_t pid;
    uint64_t memory;
    Heap heap;
} HeapRead;

static void heap_read_work(ThreadTask *task)
{
    static char *const variables[][4] = {
        [RUNTIME_NODE] = { "NODE_OPTIONS=" },
        [RUNTIME_JVM] = { "JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS=", "_JAVA_OPTIONS=" },
    };
    HeapRead *read = CONTAINER_OF(task, HeapRead, task);
    Heap *heap = &read->heap;
    _cleanup_(text_done) Text environment = { 0 };
    _cleanup_(text_done) Text arguments = { 0 };
    _cleanup_(text_done) Text options = { 0 };

    /* In the middle of its exec, a process has its new name, but no arguments or environment yet. */
    proc_arguments_read(read->pid, &arguments);
    if (arguments.length == 0)
        return;

    file_read_all(AT_FDCWD, proc_path(read->pid, "environ").text, ENVIRONMENT_MAX, &environment);
    for (size_t at = 0; at < environment.length; at += strlen(environment.data + at) + 1)
        STRV_FOREACH(prefix, variables[heap->runtime])
            text_addf(&options, "%s ", startswith(environment.data + at, *prefix) ?: "");

    arguments_flatten(&arguments);
    text_add(&options, text_string(&arguments));
    heap->limit = heap_limit_parse(heap->runtime, text_string(&options), read->memory)
                      ?: heap_limit_default(heap->runtime, read->memory);
}

static void heap_read_done(ThreadTask *task)
{
    _cleanup_free_ HeapRead *read = CONTAINER_OF(task, HeapRead, task);
    HeapWatch *watch = task->owner;
    Heap *heap = watch ? map_get(&watch->processes, (uint64_t)read->pid) : NULL;
    if (heap && read->heap.limit > 0) {
        *heap = read->heap;
    } else if (heap) {
        map_remove(&watch->processes, (uint64_t)read->pid);
        free(heap);
    }
}

static void heap_read_start(HeapWatch *watch, pid_t pid, Runtime runtime)
{
    const Workload *workload = watch->tree->workload;
    _cleanup_free_ Heap *heap = calloc(1, sizeof(Heap));
    _cleanup_free_ HeapRead *read = malloc(sizeof(HeapRead));
    if (!heap || !read || map_put(&watch->processes, (uint64_t)pid, heap) < 0)
        return;

    heap = NULL;
    *read = (HeapRead){ .task = { .work = heap_read_work, .done = heap_read_done, .owner = watch },
                        .pid = pid,
                        .memory = MIN(workload->ceiling, workload->host_total),
                        .heap.runtime = runtime };
    if (thread_pool_submit(workload->engine->threads, &read->task) == 0)
        read = NULL;
}

void heap_watch_sample(HeapWatch *watch)
{
    LIST_FOREACH(branch, watch->tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            Runtime runtime =
                process->known && !process->stat.forked ? runtime_of(process->name) : RUNTIME_NONE;
            if (runtime != RUNTIME_NONE && !map_get(&watch->processes, (uint64_t)process->pid))
                heap_read_start(watch, process->pid, runtime);
        }
    }
}

/* V8 aborts. A JVM throws an error that looks like any other from outside, unless it was told to abort or
 * exit. */
static bool status_is_abort(Runtime runtime, int status)
{
    int code = exit_status_of(status);
    return code == 128 + SIGABRT || (runtime == RUNTIME_NODE ? code == 128 + SIGTRAP : code == 3);
}

void heap_watch_process_gone(HeapWatch *watch, const Process *process)
{
    _cleanup_free_ Heap *heap = map_get(&watch->processes, (uint64_t)process->pid);
    if (!heap)
        return;

    map_remove(&watch->processes, (uint64_t)process->pid);
    uint64_t weight = recent_peak(&process->peak);
    bool is_command = process_is_command(process);
    bool may_explain = !process->has_status || status_is_abort(heap->runtime, process->status) ||
                       (heap->runtime == RUNTIME_JVM && exit_status_of(process->status) == 1);
    bool is_near = heap->limit > 0 && weight >= share_of(heap->limit, NEAR_LIMIT);
    /* A command that was restarted has no part in how the run ends. */
    const Worker *base = &process->branch->base->member.worker;
    if (!may_explain || worker_was_told(base) || heap->limit == 0 ||
        (!is_near && (watch->victim.pid > 0 || !is_command)))
        return;

    watch->victim = (Victim){ .pid = process->pid, .weight = weight };
    process_describe(process, "", watch->victim.name);
    watch->runtime = heap->runtime;
    watch->limit = heap->limit;
    watch->has_status = process->has_status;
    watch->status = process->status;
    watch->was_command = is_command;
}

HeapDeath heap_watch_finish(HeapWatch *watch, int wait_status, uint64_t missed)
{
    /* Without its own status, the command's has to do. A shell passes that of an abort on. */
    int status = watch->has_status ? watch->status : wait_status;
    watch->victim.weight = MAX(watch->victim.weight, watch->was_command ? missed : 0);
    bool is_sure = status_is_abort(watch->runtime, status);
    bool failed = exit_status_of(status) == 1 &&
                  (watch->runtime == RUNTIME_JVM || !(watch->has_status || watch->was_command));
    if (wait_status == 0 || watch->victim.weight < share_of(watch->limit, NEAR_LIMIT) ||
        watch->victim.pid == 0 || !(is_sure || failed))
        return (HeapDeath){ 0 };

    return (HeapDeath){ watch->victim, watch->limit,
                        watch->runtime == RUNTIME_JVM ? "-Xmx" : "--max-old-space-size", is_sure,
                        watch->limit == watch->told };
}

void heap_watch_done(HeapWatch *watch)
{
    if (watch->tree)
        thread_pool_disown(watch->tree->workload->engine->threads, watch);
    map_free_values(&watch->processes);
}
