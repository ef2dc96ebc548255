#include "cmd/run/swap/temp-swap.h"

#include <unistd.h>

#include "cmd/run/swap/swap.h"
#include "cmd/run/swap/zram.h"
#include "linux/file.h"
#include "linux/log.h"

/* The default sizes, in budgets. */
#define ZRAM_BUDGETS 4
#define FILE_BUDGETS 8
#define SIZE_LEAST MIB(1)

/* zram takes no more pages from here on, since data that does not compress would leave the workload nothing.
 */
#define ZRAM_FULL PERCENT(75)
#define ZRAM_NOT_FULL PERCENT(65)

#define ORPHAN_POLL_USEC 250000

/* What the guardian needs to know. */
typedef struct Lease {
    SwapArea area;
    pid_t pid; /* of the command, or 0 */
    uint64_t start_ticks;
} Lease;

typedef struct Swapper {
    Feature feature;
    Tree *tree;
    Lease lease;
    int lock_fd, stat_fd, ticket;
    uint64_t size;
    bool full;
} Swapper;

static Swapper *swapper_of(Feature *feature)
{
    return CONTAINER_OF(feature, Swapper, feature);
}

static bool lease_is_in_use(const Lease *lease)
{
    ProcStat stat;
    return lease->pid > 0 && proc_stat_read(lease->pid, &stat) == 0 && !stat.dead &&
           stat.start_ticks == lease->start_ticks;
}

/* The command outlives memgov and still needs its swap, so a child waits while the guardian goes on. */
static void lease_undo(const void *data)
{
    const Lease *lease = data;
    int fd = swap_lock(&lease->area);
    pid_t pid = fork();
    if (pid > 0)
        return;

    while (lease_is_in_use(lease))
        usleep(ORPHAN_POLL_USEC);
    swap_remove(&lease->area, fd);
    if (pid == 0)
        _exit(EXIT_SUCCESS);
}

static void lease_list(Swapper *swapper, Guardian *guardian)
{
    int old_ticket = swapper->ticket;
    swapper->ticket = guardian_add(guardian, lease_undo, &swapper->lease, sizeof(Lease));
    guardian_remove(guardian, old_ticket);
}

static void swapper_logged(Feature *feature, const Event *event)
{
    Swapper *swapper = swapper_of(feature);
    if (event->decision->reason != REASON_STARTED)
        return;

    const Process *command = swapper->tree->leader->top;
    swapper->lease.pid = command->pid;
    swapper->lease.start_ticks = command->stat.start_ticks;
    lease_list(swapper, feature->workload->engine->guardian);

    const Placement *placement = swapper->tree->placement;
    if (placement && cgroup_tightest(placement->top.path, "memory.swap.max") == 0)
        workload_complain(feature->workload, REASON_FAILED, 0,
                          "the swap will not be used, since an outer cgroup has MemorySwapMax=0");
}

static void swapper_sampled(Feature *feature)
{
    Swapper *swapper = swapper_of(feature);
    Sample *sample = &feature->workload->governor.sample;
    if (swapper->stat_fd < 0)
        return;

    uint64_t taken = zram_used(swapper->stat_fd) + zram_table_bytes(swapper->size);
    sample->used += taken;

    /* A step ahead, since zram grows between two samples, and in steps, since each moves memory.max. */
    uint64_t step = MAX(sample->budget / 100, MIB(1));
    feature->workload->reserved = (taken / step + 2) * step;

    const Placement *placement = swapper->tree->placement;
    bool full = placement && taken >= share_of(sample->budget, swapper->full ? ZRAM_NOT_FULL : ZRAM_FULL);
    if (placement && full != swapper->full)
        cgroup_set_limit(placement->top.path, "memory.swap.max", full ? 0 : UNLIMITED);
    swapper->full = full;
    if (full)
        sample->swap_free = 0;
}

static void swapper_free(Feature *feature)
{
    Swapper *swapper = swapper_of(feature);

    /* What the command left running gets its pages back now, and must not be killed for that. */
    if (swapper->tree->placement)
        cgroup_set_limit(swapper->tree->placement->top.path, "memory.max", UNLIMITED);

    fd_close(swapper->stat_fd);
    int r = swapper->lock_fd >= 0 ? swap_remove(&swapper->lease.area, swapper->lock_fd) : 0;
    if (r < 0)
        log_errno(r, "cannot remove swap %s, which the next run with --swap will try again",
                  swapper->lease.area.path);
    guardian_remove(feature->workload->engine->guardian, swapper->ticket);
    free(swapper);
}

static uint64_t size_choose(const Workload *workload, const char *directory)
{
    const Policy *policy = workload->policy;
    uint64_t budget = MIN(workload_budget(workload), workload->host_total);
    if (policy->workload.swap_size != UNLIMITED)
        return MAX(policy->workload.swap_size, SIZE_LEAST);
    if (policy->workload.swap == SWAP_ZRAM)
        return MAX(ZRAM_BUDGETS * budget, SIZE_LEAST);
    return MAX(MIN(FILE_BUDGETS * budget, swap_directory_room(directory)), SIZE_LEAST);
}

static int swapper_set_up(Swapper *swapper, const char *directory)
{
    Workload *workload = swapper->feature.workload;
    SwapArea *area = &swapper->lease.area;
    swap_sweep(directory);
    swapper->size = size_choose(workload, directory);
    swapper->lock_fd = swap_create(area, workload->policy->workload.swap, directory);
    if (swapper->lock_fd < 0)
        return swapper->lock_fd;

    lease_list(swapper, workload->engine->guardian);
    int r = swapper->ticket < 0 ? swapper->ticket : swap_activate(area, swapper->lock_fd, swapper->size);
    if (r >= 0 && area->kind == SWAP_ZRAM)
        r = swapper->stat_fd = zram_stat_open(area->zram);
    return MIN(r, 0);
}

static int failure_explain(int error, SwapKind kind, const char *directory)
{
    static const struct {
        SwapKind kind;
        int error;
        const char *hint;
    } hints[] = {
        { SWAP_ZRAM, -ENOENT, "this kernel has no zram module, or this is a container; try --swap file" },
        { SWAP_ZRAM, -EPERM, "it takes CAP_SYS_ADMIN on the host" },
        { SWAP_FILE, -EPERM, "it takes CAP_SYS_ADMIN on the host" },
        { SWAP_FILE, -EINVAL, "that file system cannot hold swap; set workload.swap_directory" },
        { SWAP_FILE, -ENOSPC, "it does not fit; set workload.swap_size or workload.swap_directory" },
    };

    const char *cause = strerror(-error);
    ARRAY_FOREACH(row, hints, ELEMENTSOF(hints))
        if (row->kind == kind && row->error == error)
            cause = row->hint;

    if (kind == SWAP_ZRAM)
        log_error("cannot set up zram: %s", cause);
    else
        log_error("cannot set up a swap file in %s: %s", directory, cause);
    return error;
}

int swapper_attach(Launch *launch)
{
    static const FeatureOps ops = { .sampled = swapper_sampled,
                                    .logged = swapper_logged,
                                    .free = swapper_free };

    const Policy *policy = launch->workload->policy;
    if (policy->workload.swap == SWAP_NONE || governor_observes(&launch->workload->governor))
        return 0;
    if (geteuid() != 0) {
        log_error("only root can set up swap; drop --swap, and memgov uses any that the host has");
        return -EPERM;
    }

    Swapper *swapper = malloc(sizeof(Swapper));
    if (!swapper)
        return log_errno(-ENOMEM, "cannot set up swap");
    *swapper = (Swapper){ .tree = launch->tree, .lock_fd = -1, .stat_fd = -1 };
    workload_add_feature(launch->workload, &swapper->feature, &ops);

    const char *directory = policy->workload.swap_directory;
    directory = directory ? directory : SWAP_DIRECTORY_DEFAULT;
    int r = swapper_set_up(swapper, directory);
    return r < 0 ? failure_explain(r, policy->workload.swap, directory) : 0;
}
