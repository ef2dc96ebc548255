#include "cmd/ctl/scan/processes.h"

#include <limits.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/proc/cmdline.h"

/* Titles look like "nginx: master process", "/usr/bin/redis-server *:6379" and "[celeryd: ...]". */
static void program_parse(const char *title, char *ret, size_t size)
{
    char word[PATH_MAX];
    title += strspn(title, "[-@");
    string_copy(word, MIN(strcspn(title, " :") + 1, sizeof(word)), title);
    string_copy(ret, size, basename(word));
}

static bool process_read(pid_t pid, ScanProcess *ret)
{
    _cleanup_(text_done) Text arguments = { 0 };
    *ret = (ScanProcess){ .pid = pid };
    if (pid == getpid() || proc_stat_read(pid, &ret->stat) < 0 || ret->stat.dead ||
        proc_arguments_read(pid, &arguments) < 0 || arguments.length == 0)
        return false;

    size_t second = strlen(arguments.data) + 1;
    program_parse(arguments.data, ret->program, sizeof(ret->program));
    script_name(ret->program, arguments.data, arguments.length, ret->script, sizeof(ret->script));
    ret->is_memgov_run =
        streq(ret->program, "memgov") && second < arguments.length && streq(arguments.data + second, "run");
    arguments_flatten(&arguments);
    ret->command = TAKE_PTR(arguments.data);
    return true;
}

/* PIDs that are reused during the reading could otherwise make a loop. */
static bool process_descends_from(const ScanProcess *process, const ScanProcess *ancestor)
{
    while (process && process != ancestor)
        process = process->parent;
    return process;
}

int scan_processes_read(ScanProcesses *processes)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = proc_list(&pids);
    if (r < 0)
        return r;
    processes->items = calloc(pids.n + 1, sizeof(ScanProcess));
    if (!processes->items)
        return -ENOMEM;

    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (process_read(*pid, &processes->items[processes->n]) &&
            map_put(&processes->by_pid, (uint64_t)*pid, &processes->items[processes->n++]) < 0)
            return -ENOMEM;

    ARRAY_FOREACH(process, processes->items, processes->n) {
        ScanProcess *parent = scan_process_find(processes, process->stat.ppid);
        if (!parent || process_descends_from(parent, process))
            continue;
        process->parent = parent;
        process->next_sibling = parent->children;
        parent->children = process;
    }
    return 0;
}

void scan_processes_done(ScanProcesses *processes)
{
    ARRAY_FOREACH(process, processes->items, processes->n)
        free(process->command);
    free(processes->items);
    map_done(&processes->by_pid);
}

bool scan_process_is(const ScanProcess *process, char *const *globs)
{
    return strv_match(globs, process->program) || strv_match(globs, process->stat.comm) ||
           (process->script[0] && strv_match(globs, process->script));
}
