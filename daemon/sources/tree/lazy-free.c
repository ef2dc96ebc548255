#include "sources/tree/tree.h"

#define LAZY_MIN MIB(1)

/* The smaps of a stalled process may never come. */
#define ANSWER_USEC MSEC(500)

/* Between reads. A process is then paused for about a hundredth of the time. */
static uint64_t interval_for(uint64_t bytes)
{
    return MSEC(250 + 4 * (bytes / MIB(1)));
}

static bool process_is_worth_reading(const Process *process)
{
    return process->weighed && process_anonymous(process) >= MAX(LAZY_MIN, process->memory.mapped / 16);
}

/* Neither freeing a page nor writing it again shows in any counter, but both take CPU time. */
static bool process_is_due(const Process *process)
{
    uint64_t interval = interval_for(process->memory.mapped);
    if (process->stat.cpu_ticks == process->lazy_ticks)
        interval *= 10;
    return process->lazy_usec == 0 || tree_now(process->branch->tree) >= process->lazy_usec + interval;
}

/* The processes of one branch, or of all if that is NULL. */
#define PROCESS_FOREACH(process, tree, only)                                                       \
    for (const Branch *at = (only) ? (only) : (tree)->branches; at; at = (only) ? NULL : at->next) \
        LIST_FOREACH(process, at->processes)

static void reads_start(Tree *tree, const Branch *only, bool if_due)
{
    PROCESS_FOREACH(process, tree, only)
        if (process_is_worth_reading(process) && (!if_due || process_is_due(process)))
            process_ask_lazy(process);
}

static bool reads_are_pending(const Tree *tree, const Branch *only)
{
    PROCESS_FOREACH(process, tree, only)
        if (process->awaits_lazy)
            return true;
    return false;
}

static uint64_t lazy_sum(const Tree *tree, const Branch *only)
{
    uint64_t lazy = 0;
    PROCESS_FOREACH(process, tree, only)
        lazy += process_lazy(process);
    return lazy;
}

/* Returns how much of `bytes` to withhold. With `repeat`, reading goes on while the size stays above. */
static uint64_t check_step(LazyCheck *check, Tree *tree, const Branch *only, uint64_t bytes, uint64_t limit,
                           bool repeat)
{
    uint64_t now = tree_now(tree), lazy = lazy_sum(tree, only);
    if (bytes <= limit || check->is_above || now < check->quiet_usec) {
        check->is_above = bytes > limit;
        check->deadline_usec = 0;
        if (bytes + lazy > limit && (lazy >= LAZY_MIN || repeat))
            reads_start(tree, only, true);
        return 0;
    }

    /* A process that keeps freeing may have done so again since the last read. */
    if (check->deadline_usec == 0 || (!reads_are_pending(tree, only) && lazy >= check->lazy + LAZY_MIN)) {
        check->deadline_usec = check->deadline_usec ?: now + ANSWER_USEC;
        check->lazy = lazy;
        reads_start(tree, only, false);
    }
    if (now < check->deadline_usec && reads_are_pending(tree, only)) {
        tree_measure_again(tree, check->deadline_usec - now);
        return bytes - limit;
    }

    *check = (LazyCheck){ .is_above = true, .quiet_usec = lazy < LAZY_MIN ? now + interval_for(bytes) : 0 };
    return 0;
}

uint64_t branch_limit(const Branch *branch)
{
    const Governor *governor = &branch->tree->workload->governor;
    return MIN(recycle_high(governor, &branch->member.worker),
               less_by(share_of(governor->policy->workers.max, THRESHOLD_ACTION), 1));
}

uint64_t branch_lazy(const Branch *branch)
{
    return lazy_sum(branch->tree, branch);
}

void branch_check_lazy(Branch *branch, WorkerSample *sample)
{
    Tree *tree = branch->tree;
    if (!worker_is_governable(&branch->member.worker))
        return;

    uint64_t withheld = check_step(&branch->lazy_check, tree, branch, sample->weight, branch_limit(branch),
                                   tree->workload->policy->recycle.method != RECYCLE_NONE);
    sample->weight -= withheld;
    sample->resident = less_by(sample->resident, withheld);
}

/* The core acts at its threshold, and up to a tenth of the budget before that if use is rising. */
void tree_check_lazy(Tree *tree, Sample *sample)
{
    const Governor *governor = &tree->workload->governor;
    uint64_t threshold = governor->action_threshold;
    if (threshold == 0 || sample->budget == UNLIMITED)
        return;

    bool acts = governor->policy->recycle.method != RECYCLE_NONE ||
                governor->policy->throttle.method != THROTTLE_NONE;
    uint64_t early = less_by(threshold, sample->budget / 10);
    uint64_t withheld = check_step(&tree->lazy_check_early, tree, NULL, sample->used, early, false);
    uint64_t withheld_late = check_step(&tree->lazy_check, tree, NULL, sample->used, threshold, acts);
    withheld = MAX(withheld, withheld_late);
    sample->used -= withheld;
    sample->weight = less_by(sample->weight, withheld);
}

/* A large process is spared unless it would be recycled as a leak, or is known to free such pages. */
void branch_check_lazy_growth(Branch *branch)
{
    const Policy *policy = branch->tree->workload->policy;
    const LeakWorker *leak = &branch->member.worker.leak;
    if (!leak->suspect)
        return;

    bool may_go = leak->growth > 0 && policy->recycle.method != RECYCLE_NONE && policy->leak.horizon_usec > 0;
    LIST_FOREACH(process, branch->processes)
        if (process_is_worth_reading(process) && process_is_due(process) &&
            (proc_smaps_is_quick(&process->memory) || process_lazy(process) >= LAZY_MIN ||
             (may_go && process->lazy_usec == 0)))
            process_ask_lazy(process);
}
