/*
 * Weighs one process. Its status file is cheap, but counts in full the pages that it shares with others or
 * has freed with MADV_FREE. Those are found by walking its page tables, on a thread and less often.
 */
#include "linux/proc/pagemap.h"
#include "sources/tree/tree.h"

#define WALK_MIN KIB(256)

#define SPIKE_MIN MIB(1)

#define VFORK_AGE_USEC SECONDS(5)
#define VFORK_FAULTS 256

typedef struct Walk {
    ThreadTask task;
    pid_t pid, thread;
    uint64_t start_ticks;
    ProcMemory memory;
    bool by_rollup, is_for_lazy, succeeded;
    SmapsRollup rollup;
    PageCounts counts;
} Walk;

static void walk_work(ThreadTask *task)
{
    Walk *walk = CONTAINER_OF(task, Walk, task);
    int r = walk->by_rollup ? proc_smaps_rollup_read(walk->thread, &walk->rollup)
                            : pagemap_sum(walk->thread, &walk->memory, &walk->counts);

    /* A process that exited meanwhile seems to have shared nothing. */
    ProcMemory after;
    walk->succeeded = r == 0 && proc_memory_read(walk->thread, &after) == 0 && after.mapped > 0;
}

static void rollup_take(Process *process, const SmapsRollup *rollup)
{
    process->inherited = MIN(process->inherited, rollup->anonymous_in_common);
    process->inherited_swap = process->stat.forked ? rollup->swapped_in_common : 0;
    process->shared_part = rollup->shared_part;
    process->shared_alone = 0;
    process->lazy_found = rollup->lazy;
    process->kept = less_by(rollup->anonymous, rollup->lazy);
}

static uint64_t shared_in_common(const Process *process)
{
    return less_by(process->memory.shared, process->shared_alone);
}

/*
 * pagemap does not say how many processes map a page. So the tree's processes are taken to map parts of what
 * the one with the most maps, and that is divided among them.
 */
static uint64_t shared_part_estimate(const Process *process)
{
    uint64_t most = 0, sum = 0;
    LIST_FOREACH(branch, process->branch->tree->branches) {
        LIST_FOREACH(other, branch->processes) {
            most = MAX(most, shared_in_common(other));
            sum += shared_in_common(other);
        }
    }
    double share = sum > 0 ? (double)most / (double)sum : 0;
    return process->shared_alone + (uint64_t)(share * (double)shared_in_common(process));
}

static void counts_take(Process *process, const PageCounts *counts, const ProcMemory *memory)
{
    uint64_t before = process->inherited + process->inherited_swap;
    uint64_t common =
        counts->incomplete ? less_by(memory->anonymous, counts->anonymous_own) : counts->anonymous_common;
    process->inherited = MIN(process->inherited, common);

    /* Nor does it say who shares a page in swap, so the pages that left RAM are taken to be still shared. */
    process->inherited_swap = MIN(before - process->inherited, counts->swapped);
    process->shared_alone = MIN(counts->shared_own, process->memory.shared);
    process->shared_part = shared_part_estimate(process);
}

static bool walk_start(Process *process);

static void walk_done(ThreadTask *task)
{
    _cleanup_free_ Walk *walk = CONTAINER_OF(task, Walk, task);
    Tree *tree = task->owner;
    Process *process = tree ? tree_find(tree, walk->pid) : NULL;
    if (!process || process->stat.start_ticks != walk->start_ticks)
        return;

    process->is_walked = false;
    tree->changed = true;
    if (walk->succeeded && walk->by_rollup)
        rollup_take(process, &walk->rollup);
    else if (walk->succeeded)
        counts_take(process, &walk->counts, &walk->memory);

    if (process->awaits_lazy && (walk->is_for_lazy || !walk_start(process))) {
        process->awaits_lazy = false;
        workload_wake(tree->workload);
    }
}

static uint64_t parent_faults(const Process *process)
{
    const Process *parent = tree_find(process->branch->tree, process->parent);
    return parent ? parent->stat.faults : 0;
}

static bool walk_start(Process *process)
{
    Tree *tree = process->branch->tree;
    _cleanup_free_ Walk *walk = process->is_walked ? NULL : malloc(sizeof(Walk));
    if (!walk)
        return false;

    *walk = (Walk){
        .task = { .work = walk_work, .done = walk_done, .owner = tree },
        .pid = process->pid,
        .thread = process->stat.thread,
        .start_ticks = process->stat.start_ticks,
        .memory = process->memory,
        .by_rollup = process->awaits_lazy || proc_smaps_is_quick(&process->memory),
        .is_for_lazy = process->awaits_lazy,
    };
    if (thread_pool_submit(tree->workload->engine->threads, &walk->task) < 0)
        return false;

    walk = NULL;
    process->is_walked = true;
    process->walked_usec = tree_now(tree);
    process->walked_faults = process->stat.faults;
    process->sharers_mapped = tree->shared_mapped;
    process->parent_faults = parent_faults(process);
    return true;
}

static uint64_t tree_shared_mapped(const Tree *tree)
{
    uint64_t sum = 0;
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            sum += process->memory.shared;
    return sum;
}

/* Its part of the shared memory needs no walk if it alone maps any, or if nobody has mapped more or less. */
static void shared_follow(Process *process)
{
    const Tree *tree = process->branch->tree;
    uint64_t mapped = tree_shared_mapped(tree);
    process->walked_usec = tree_now(tree);
    if (mapped - process->memory.shared < WALK_MIN) {
        process->shared_part = process->memory.shared;
        process->walked_shared = process->shared_alone = 0;
    } else if (distance(mapped, process->walked_shared) > mapped / 64 && walk_start(process)) {
        process->walked_shared = mapped;
    }
}

/* Pages become a sleeping process's own as its parent rewrites them, or as others stop mapping them. */
static bool sharers_have_changed(const Process *process)
{
    uint64_t mapped = process->branch->tree->shared_mapped;
    return (process->memory.shared >= WALK_MIN && distance(mapped, process->sharers_mapped) > mapped / 64) ||
           (process->stat.forked &&
            pages_to_bytes(distance(parent_faults(process), process->parent_faults)) >= WALK_MIN);
}

/* A walk takes time in proportion to the pages, so a large process has fewer. */
static void walk_start_if_due(Process *process)
{
    uint64_t swapped = process->stat.forked ? process->memory.swapped : 0;
    bool has_inherited = process->inherited + swapped >= WALK_MIN;
    if (!has_inherited && process->memory.shared < WALK_MIN)
        return;

    bool follows_shared = !has_inherited && !proc_smaps_is_quick(&process->memory);
    uint64_t interval = MSEC(250 + (process->memory.anonymous + process->memory.shared) / MIB(1));
    if (!follows_shared && process->stat.faults == process->walked_faults)
        interval = sharers_have_changed(process) ? SLEEP_USEC : tree_sleep_max_usec(process->branch->tree);
    if (process->walked_usec > 0 && tree_now(process->branch->tree) < process->walked_usec + interval)
        return;

    if (follows_shared)
        shared_follow(process);
    else
        walk_start(process);
}

void process_ask_lazy(Process *process)
{
    process->lazy_usec = tree_now(process->branch->tree);
    process->lazy_ticks = process->stat.cpu_ticks;
    process->awaits_lazy = true;
    process->awaits_lazy = process->is_walked || walk_start(process);
}

/* The most that an orphan can have in common with an older process, for which those pages then count. */
static uint64_t orphan_common_max(const Process *process)
{
    /* Workers that were adopted one by one may be unrelated. */
    const Tree *tree = process->branch->tree;
    bool is_one_family = tree_is_one_family(tree);

    uint64_t pages = 0;
    LIST_FOREACH(branch, tree->branches)
        if (is_one_family || branch == process->branch)
            LIST_FOREACH(other, branch->processes)
                if (other->known && process_is_older(other, process))
                    pages = MAX(pages, other->stat.rss_pages);
    return pages_to_bytes(pages);
}

/* Until its page tables have been read, a fork is taken to share all that it can. */
static void inherited_guess(Process *process)
{
    if (!process->stat.forked)
        return;

    const Process *parent = tree_find(process->branch->tree, process->parent);
    ProcMemory common = { 0 };
    if (!parent || proc_memory_read(parent->known ? parent->stat.thread : parent->pid, &common) < 0 ||
        common.mapped == 0)
        common.anonymous = orphan_common_max(process);
    process->inherited = MIN(process->memory.anonymous, common.anonymous);
    process->inherited_swap = MIN(process->memory.swapped, common.swapped);
}

/* What a parent leaves behind must count for somebody. A worker is not made to answer for its master's. */
static void inherited_follow_parent(Process *process)
{
    if (process->is_orphan || process->inherited == 0 || process == process->branch->top ||
        tree_find(process->branch->tree, process->parent))
        return;

    process->is_orphan = true;
    process->inherited = MIN(process->inherited, orphan_common_max(process));
}

/* A child of vfork uses its parent's page tables, which show every page as its own. */
static bool process_may_be_vforked(const Process *process)
{
    return process->stat.forked && process->stat.faults < VFORK_FAULTS &&
           tree_now(process->branch->tree) < process->born_usec + VFORK_AGE_USEC;
}

/* The high-water mark counts pages of files too. As many are taken off as the process was ever seen to map.
 */
static void spike_find(Process *process, const ProcMemory *memory)
{
    process->files_max = MAX(process->files_max, less_by(memory->rss, memory->anonymous + memory->shared));
    if (memory->rss_max > process->memory.rss_max &&
        memory->rss_max > memory->rss + memory->swapped + SPIKE_MIN && !process_may_be_vforked(process))
        process->spike =
            less_by(memory->rss_max, process->files_max + process->inherited + process_lazy(process) +
                                         less_by(memory->shared, process_shared(process)));
}

void process_weigh(Process *process)
{
    process->spike = 0;
    bool same = process->weighed && process->weighed_faults == process->stat.faults &&
                process->weighed_pages == process->stat.rss_pages;
    if (!same) {
        /* An exiting process shows no memory, so its last weight is kept. */
        ProcMemory memory;
        if (process->stat.rss_pages == 0 || proc_memory_read(process->stat.thread, &memory) < 0 ||
            memory.mapped == 0)
            return;
        if (process->weighed || !process->stat.forked)
            spike_find(process, &memory);
        process->memory = memory;
    }

    bool vforked = process_may_be_vforked(process);
    if (!process->weighed || (vforked && !same))
        inherited_guess(process);
    inherited_follow_parent(process);
    process->weighed = true;
    process->weighed_faults = process->stat.faults;
    process->weighed_pages = process->stat.rss_pages;
    if (!vforked)
        walk_start_if_due(process);

    /* Before Linux 5.3 smaps_rollup has no Pss_Shmem, so a fork's shared memory is counted for its parent. */
    if (process->shared_part == UNLIMITED && process->stat.forked)
        process->shared_part = 0;
    process->resident = process_anonymous(process) - process_lazy(process) + process_shared(process);
    process->weight = process->resident + less_by(process->memory.swapped, process->inherited_swap);
    recent_peak_add(&process->peak, tree_now(process->branch->tree), process->weight);
}
