/*
 * A script that starts a helper and then calls exec on `memgov run` leaves that helper as memgov's child. It
 * and its descendants are not the workload's, so they are followed, to tell their orphans from the command's.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "sources/tree/tree.h"

bool inherited_has(const Tree *tree, pid_t pid)
{
    return map_get(&tree->inherited, (uint64_t)pid);
}

/* The map serves as a set, so any value will do. */
static void inherited_add(Tree *tree, pid_t pid)
{
    map_put(&tree->inherited, (uint64_t)pid, tree);
}

void inherited_find(Tree *tree)
{
    siginfo_t info;
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        return;

    NewProcesses list = { 0 };
    tree_scan_proc(tree, &list);
    new_processes_sort(&list);
    ARRAY_FOREACH(found, list.items, list.n)
        if (found->stat.ppid == getpid() || inherited_has(tree, found->stat.ppid))
            inherited_add(tree, found->pid);
    free(list.items);
}

void inherited_on_proc_event(Tree *tree, const ProcEvent *proc_event)
{
    ProcStat stat;
    if (proc_event->change == PROCESS_FORKED && inherited_has(tree, proc_event->parent))
        inherited_add(tree, proc_event->pid);
    else if (proc_event->change == PROCESS_EXITED && inherited_has(tree, proc_event->pid) &&
             (proc_stat_read(proc_event->pid, &stat) < 0 || stat.dead))
        map_remove(&tree->inherited, (uint64_t)proc_event->pid);
}

void inherited_on_scan(Tree *tree, const NewProcesses *list)
{
    ARRAY_FOREACH(found, list->items, list->n)
        if (inherited_has(tree, found->stat.ppid))
            inherited_add(tree, found->pid);

    /* The PID of one that has exited may be used again, by the command. Removing moves the entries. */
    _cleanup_(pids_done) Pids gone = { 0 };
    ARRAY_FOREACH(entry, tree->inherited.entries, tree->inherited.capacity)
        if (entry->value && kill((pid_t)entry->key.number, 0) < 0 && errno == ESRCH)
            pids_add(&gone, (pid_t)entry->key.number);
    ARRAY_FOREACH(pid, gone.items, gone.n)
        map_remove(&tree->inherited, (uint64_t)*pid);
}
