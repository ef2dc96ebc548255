#include "linux/file.h"
#include "sources/tree/tree.h"

/* A process that was seen only as it started has no size worth reporting. */
#define WEIGHT_KNOWN_MIN MIB(1)

static uint64_t process_rank(const Process *process)
{
    return branch_needs_proc(process->branch) ? recent_peak(&process->peak) : recent_peak(&process->rss_peak);
}

/* A victim's memory is freed before it exits, so its last sample may show next to nothing. */
OomVictim oom_victim_from(const Process *process)
{
    uint64_t weight = branch_needs_proc(process->branch) ? recent_peak(&process->peak) : 0;
    OomVictim victim = {
        .pid = process->pid,
        .weight = weight >= WEIGHT_KNOWN_MIN ? weight : 0,
        .rank = process_rank(process),
        .usec = now_usec(),
        .killed = process_died_of(process, SIGKILL),
    };
    string_copy(victim.name, sizeof(victim.name), process->known ? process->name : "unknown");
    return victim;
}

void oom_victim_consider(OomVictim *victim, const Process *process)
{
    /* The status of a main thread that left others running says nothing of how those ended. */
    bool status_is_known = process->exited && (!process->known || process->stat.thread == process->pid);
    if (status_is_known && !process_died_of(process, SIGKILL))
        return;

    OomVictim gone = oom_victim_from(process);
    bool likelier = gone.killed != victim->killed ? gone.killed : gone.rank > victim->rank;
    if (likelier || victim->pid == 0 || gone.usec >= victim->usec + OOM_VICTIM_USEC)
        *victim = gone;
}

/* The kernel picks the largest. A process that grew fast was larger than it was last seen to be. */
bool oom_victim_is_plausible(const OomVictim *victim, const Branch *branch)
{
    LIST_FOREACH(other, branch->processes)
        if (!victim->killed && process_rank(other) / 2 > victim->rank)
            return false;
    return true;
}
