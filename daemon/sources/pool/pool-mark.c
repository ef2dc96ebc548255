#include "sources/pool/pool-mark.h"

#include "engine/regrow.h"

static void pool_mark_store(PoolMark *mark, const char *name, Workload *workload, uint64_t full,
                            uint64_t unreplaced_usec)
{
    if (full == mark->full && unreplaced_usec == mark->unreplaced_usec)
        return;

    PoolMark next = { mark->leader, mark->start_ticks, full, unreplaced_usec };
    int r = pool_mark_write(name, &next);
    if (r < 0)
        workload_warn_ratelimited(
            workload, REASON_FAILED, r,
            "a restarted daemon will not know the state of %s: cannot write to " RUNTIME_DIRECTORY, name);
    else
        *mark = next;
}

void pool_mark_recall(PoolMark *mark, const char *name, Tree *tree)
{
    const Process *leader = tree->leader->top;
    Governor *governor = &tree->workload->governor;
    *mark = pool_mark_read(name, leader->pid, leader->stat.start_ticks);
    governor->resize.full = (unsigned)mark->full;
    governor->recycle.unreplaced_usec = mark->unreplaced_usec;
}

void pool_mark_update(PoolMark *mark, const char *name, Workload *workload)
{
    const Governor *governor = &workload->governor;
    pool_mark_store(mark, name, workload, governor_observes(governor) ? 0 : governor->resize.full,
                    recycle_unreplaced_usec(governor));
}

void pool_mark_leave(PoolMark *mark, const char *name, Workload *workload, bool leader_ends)
{
    pool_mark_store(mark, name, workload, 0, leader_ends ? 0 : mark->unreplaced_usec);
}

void pool_regrow(Tree *tree, Text *outcome)
{
    const Governor *governor = &tree->workload->governor;
    const Process *master = tree_find(tree, tree->master);
    master = master || !tree->leader ? master : tree->leader->top;
    unsigned n = master && !governor_observes(governor) ? resize_missing(governor) : 0;
    if (n == 0)
        return;

    text_addf(outcome,
              regrow_start(tree->workload, master->pid, master->stat.start_ticks, n) < 0
                  ? ", but the pool stays %u worker%s short until the server is reloaded"
                  : ", and the pool is asked for the %u worker%s that it lost",
              n, n == 1 ? "" : "s");
}
