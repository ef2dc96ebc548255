#include "cmd/run/swap/temp-swap.h"

#include <unistd.h>

#include "cmd/run/swap/swap.h"
#include "cmd/run/swap/zram.h"
#include "linux/file.h"
#include "linux/log.h"

/* The default sizes, in budgets. */
#define ZRAM_BUDGETS 4
#define FILE_BUDGETS 8
#define SIZE_MIN MIB(1)

/* Swapping stops when zram takes this share of the budget, or incompressible data would take it all. */
#define ZRAM_FULL PERCENT(75)
#define ZRAM_NOT_FULL PERCENT(65)

#define ORPHAN_POLL_USEC 250000

#define TOO_MANY_AREAS "the kernel takes no more swap areas; see 'swapon --show', or drop --swap to use those"

/* What the guardian needs to remove the swap after a crash. */
typedef struct SwapUndo {
    SwapArea area;
    pid_t pid; /* of the command, or 0 */
    uint64_t start_ticks;
} SwapUndo;

struct TempSwap {
    Workload *workload;
    Tree *tree;
    SwapUndo undo;
    int lock_fd, stat_fd, undo_id;
    uint64_t size;
    bool full;
};

static bool command_is_alive(const SwapUndo *undo)
{
    ProcStat stat;
    return undo->pid > 0 && proc_stat_read(undo->pid, &stat) == 0 && !stat.dead &&
           stat.start_ticks == undo->start_ticks;
}

/* The command outlives memgov and still needs its swap, so a child waits while the guardian goes on. */
static void swap_undo_run(const void *data)
{
    const SwapUndo *undo = data;
    int fd = swap_lock(&undo->area);
    pid_t pid = fork();
    if (pid > 0)
        return;

    while (command_is_alive(undo))
        usleep(ORPHAN_POLL_USEC);
    swap_remove(&undo->area, fd);
    if (pid == 0)
        _exit(EXIT_SUCCESS);
}

static void swap_undo_register(TempSwap *swap, Guardian *guardian)
{
    int old_undo_id = swap->undo_id;
    swap->undo_id = guardian_add(guardian, swap_undo_run, &swap->undo, sizeof(SwapUndo));
    guardian_remove(guardian, old_undo_id);
}

/* After a crash, the swap stays for as long as the newest start of the command runs. */
static void command_follow(TempSwap *swap)
{
    LIST_FOREACH(branch, swap->tree->branches) {
        const Process *command = branch->top;
        if (!command || !process_is_command(command))
            continue;
        if (command->pid != swap->undo.pid) {
            swap->undo.pid = command->pid;
            swap->undo.start_ticks = command->stat.start_ticks;
            swap_undo_register(swap, swap->workload->engine->guardian);
        }
        return;
    }
}

void temp_swap_started(TempSwap *swap)
{
    command_follow(swap);
    if (swap->tree->backend->read_limit(swap->tree, "memory.swap.max") == 0)
        workload_warn_ratelimited(swap->workload, REASON_FAILED, 0,
                                  "the swap will not be used, since an outer cgroup has MemorySwapMax=0");
}

void temp_swap_sample(TempSwap *swap)
{
    Sample *sample = &swap->workload->governor.sample;
    command_follow(swap);
    if (swap->stat_fd < 0)
        return;

    uint64_t taken = zram_used(swap->stat_fd) + zram_table_bytes(swap->size);
    sample->used += taken;

    /* Round up with a margin: zram grows between samples, and each change rewrites memory.max. */
    uint64_t step = MAX(sample->budget / 100, MIB(1));
    swap->workload->reserved = (taken / step + 2) * step;

    const Backend *backend = swap->tree->backend;
    bool full =
        backend->enforces && taken >= share_of(sample->budget, swap->full ? ZRAM_NOT_FULL : ZRAM_FULL);
    if (full != swap->full)
        backend->write_limit(swap->tree, "memory.swap.max", full ? 0 : UNLIMITED);
    swap->full = full;
    if (full)
        sample->swap_free = 0;
}

void temp_swap_free(TempSwap *swap)
{
    /* What the command left running gets its pages back now, and must not be killed for that. */
    swap->tree->backend->write_limit(swap->tree, "memory.max", UNLIMITED);

    fd_close(swap->stat_fd);
    int r = swap->lock_fd >= 0 ? swap_remove(&swap->undo.area, swap->lock_fd) : 0;
    if (r < 0)
        log_errno(r, "cannot remove swap %s, which the next run with --swap will try again",
                  swap->undo.area.path);
    guardian_remove(swap->workload->engine->guardian, swap->undo_id);
    free(swap);
}

static uint64_t size_choose(const Workload *workload, const char *directory)
{
    const Policy *policy = workload->policy;
    uint64_t budget = MIN(workload_budget(workload), workload->host_total);
    if (policy->workload.swap_size != UNLIMITED)
        return MAX(policy->workload.swap_size, SIZE_MIN);
    if (policy->workload.swap == SWAP_ZRAM)
        return MAX(ZRAM_BUDGETS * budget, SIZE_MIN);
    return MAX(MIN(FILE_BUDGETS * budget, swap_directory_room(directory)), SIZE_MIN);
}

static int temp_swap_set_up(TempSwap *swap, const char *directory)
{
    Workload *workload = swap->workload;
    SwapArea *area = &swap->undo.area;
    swap_sweep(directory);
    swap->size = size_choose(workload, directory);
    swap->lock_fd = swap_create(area, workload->policy->workload.swap, directory);
    if (swap->lock_fd < 0)
        return swap->lock_fd;

    swap_undo_register(swap, workload->engine->guardian);
    int r = swap->undo_id < 0 ? swap->undo_id : swap_activate(area, swap->lock_fd, swap->size);
    if (r >= 0 && area->kind == SWAP_ZRAM)
        r = swap->stat_fd = zram_stat_open(area->zram);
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
        { SWAP_ZRAM, -EROFS, "/sys is read-only here; try --swap file" },
        { SWAP_ZRAM, -EXFULL, TOO_MANY_AREAS },
        { SWAP_FILE, -EXFULL, TOO_MANY_AREAS },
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

int temp_swap_new(Launch *launch, TempSwap **ret)
{
    const Policy *policy = launch->workload->policy;
    if (policy->workload.swap == SWAP_NONE || governor_observes(&launch->workload->governor))
        return 0;
    if (geteuid() != 0) {
        log_error("only root can set up swap; drop --swap, and memgov uses any that the host has");
        return -EPERM;
    }

    TempSwap *swap = *ret = malloc(sizeof(TempSwap));
    if (!swap)
        return log_errno(-ENOMEM, "cannot set up swap");
    *swap = (TempSwap){ .workload = launch->workload, .tree = &launch->tree, .lock_fd = -1, .stat_fd = -1 };

    const char *directory = policy->workload.swap_directory ?: SWAP_DIRECTORY_DEFAULT;
    int r = temp_swap_set_up(swap, directory);
    return r < 0 ? failure_explain(r, policy->workload.swap, directory) : 0;
}
