#include "sources/tree/backend-cgroup.h"

#include <fcntl.h>

#include "base/strv.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "sources/tree/tree.h"

#define FREE_SLOTS_MAX 16

/* More than this left in an empty slot would be blamed on its next worker. */
#define RESIDUE_MAX MIB(2)

/* A limit that was found in place is not known, so the first wanted value is always written. */
#define UNKNOWN 0

#define CPU_WEIGHT_NORMAL "100"
#define CPU_WEIGHT_HIGH "1000"

static void failure_report(Workload *workload, int error, const char *what, const char *path)
{
    /* systemd removes the groups of a service that has stopped, and news of that is on its way. */
    if (error < 0 && error != -ENOENT && error != -ENODEV)
        workload_warn_ratelimited(workload, REASON_FAILED, error, "cannot set %s of %s", what, path);
}

typedef struct Lowering {
    ThreadTask task;
    Workload *workload;
    CgroupPath path;
    uint64_t bytes;
    int error;
} Lowering;

static void lowering_work(ThreadTask *task)
{
    Lowering *lowering = CONTAINER_OF(task, Lowering, task);
    lowering->error = cgroup_write_limit(lowering->path.text, "memory.max", lowering->bytes);
}

static void lowering_done(ThreadTask *task)
{
    Lowering *lowering = CONTAINER_OF(task, Lowering, task);
    HardLimit *limit = task->owner;
    if (limit) {
        limit->lowering = false;
        failure_report(lowering->workload, lowering->error, "memory.max", lowering->path.text);
        workload_wake(lowering->workload);
    }
    free(lowering);
}

/* Below the present charge, the kernel reclaims in the writer, which therefore is a thread. */
static void hard_limit_set(Workload *workload, HardLimit *limit, const CgroupStat *group, uint64_t bytes)
{
    if (limit->lowering || limit->bytes == bytes)
        return;
    if (bytes > group->charged) {
        failure_report(workload, cgroup_set_limit(group->path, "memory.max", bytes), "memory.max",
                       group->path);
        limit->bytes = bytes;
        return;
    }

    Lowering *lowering = malloc(sizeof(Lowering));
    if (!lowering)
        return;
    *lowering =
        (Lowering){ .task = { lowering_work, lowering_done, limit }, .workload = workload, .bytes = bytes };
    string_copy(lowering->path.text, sizeof(lowering->path.text), group->path);
    if (thread_pool_submit(workload->engine->threads, &lowering->task) == 0)
        *limit = (HardLimit){ .bytes = bytes, .lowering = true };
    else
        free(lowering);
}

void placement_limit(Placement *placement, uint64_t max)
{
    Workload *workload = placement->workload;
    if (max != UNLIMITED)
        max = less_by(max, workload->reserved);

    if (max > 0 && more_by(max, workload->governor.sample.swap_free) > cgroup_stat_used(&placement->top))
        hard_limit_set(workload, &placement->max, &placement->top, max);
}

/* These only steer the kernel, so the work goes on without them where they cannot be set. */
static void slot_favour(Slot *slot, const WorkerWant *want)
{
    const char *path = slot->group.path,
               *weight = want->cpu_weight_high ? CPU_WEIGHT_HIGH : CPU_WEIGHT_NORMAL;
    if (slot->memory_low != want->memory_low)
        cgroup_set_limit(path, "memory.low", want->memory_low ? UNLIMITED : 0);

    /* The CPU controller changes how all workers are scheduled, so it stays off until it is needed. */
    if (slot->cpu_weight_high != want->cpu_weight_high &&
        cgroup_write(path, "cpu.weight", weight) == -ENOENT && want->cpu_weight_high &&
        subtree_share_cpu(slot->placement->top.path) == 0)
        cgroup_write(path, "cpu.weight", weight);

    slot->memory_low = want->memory_low;
    slot->cpu_weight_high = want->cpu_weight_high;
}

void slot_limit(Slot *slot, const WorkerWant *want)
{
    Workload *workload = slot->placement->workload;
    const char *path = slot->group.path;

    if (slot->high != want->high) {
        int r = cgroup_set_limit(path, "memory.high", want->high);
        if (r < 0) {
            ShortText text = limit_text(want->high);
            r = fd_write_all(slot->high_fd, text.text, strlen(text.text));
        }
        slot->is_lost |= r == -ENODEV;
        failure_report(workload, r, "memory.high", path);
        slot->high = r < 0 ? UNKNOWN : want->high;
        if (r < 0 && !slot->is_lost)
            workload_wake_by(workload, now_usec() + MSEC(250));
    }
    hard_limit_set(workload, &slot->max, &slot->group, want->max);
    slot_favour(slot, want);

    /* Somebody else may have frozen the group. That must not stop a new worker, or one that is to exit. */
    bool must_run =
        slot->needs_thaw || (slot->branch && slot->branch->member.worker.recycle.phase != PHASE_RUNNING);
    if (slot->frozen != want->frozen || must_run) {
        int r = cgroup_write(path, "cgroup.freeze", want->frozen ? "1" : "0");
        failure_report(workload, r, "cgroup.freeze", path);
        if (r == 0) {
            slot->frozen = want->frozen;
            slot->needs_thaw = false;
        }
    }
}

/* Reading the file ends its readiness. That of a removed group never ends. */
static int events_read(sd_event_source *source, char *text, size_t size)
{
    int r = fd_read_small(sd_event_source_get_io_fd(source), text, size);
    if (r == -ENODEV)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    return r;
}

void slot_read_events(Slot *slot)
{
    char text[256];
    int r = events_read(slot->events, text, sizeof(text));
    slot->is_lost |= r == -ENODEV;
    if (r <= 0)
        return;

    uint64_t n_high = keyed_get(text, "high");
    slot->at_high |= n_high != slot->n_high;
    slot->n_high = n_high;
    slot->n_oom_kills = keyed_get(text, "oom_kill");
}

static int on_slot_events(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                          void *userdata)
{
    Slot *slot = userdata;
    slot_read_events(slot);
    slot->placement->event_pending = true;
    workload_wake(slot->placement->workload);
    return 0;
}

static int on_top_events(sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata)
{
    Placement *placement = userdata;
    char text[256];
    events_read(source, text, sizeof(text));
    placement->event_pending = true;
    workload_wake(placement->workload);
    return 0;
}

static int events_watch(Workload *workload, CgroupPath file, sd_event_io_handler_t handler, void *userdata,
                        sd_event_source **ret)
{
    _cleanup_close_ int fd = open(file.text, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : sd_event_add_io(workload->engine->event, ret, fd, EPOLLPRI, handler, userdata);
    if (r < 0)
        return r;

    TAKE_FD(fd);
    return sd_event_source_set_io_fd_own(*ret, true);
}

static void slot_free(Slot *slot)
{
    LIST_REMOVE(slot->placement->slots, slot);
    thread_pool_disown(slot->placement->workload->engine->threads, &slot->max);
    sd_event_source_disable_unref(slot->events);
    cgroup_stat_close(&slot->group);
    fd_close(slot->high_fd);
    free(slot);
}

static int slot_open(Placement *placement, const char *name, bool is_new, Slot **ret)
{
    Slot *slot = calloc(1, sizeof(Slot));
    if (!slot)
        return -ENOMEM;

    slot->placement = placement;
    slot->high = is_new ? UNLIMITED : UNKNOWN;
    LIST_PREPEND(placement->slots, slot);

    CgroupPath path = cgroup_child(placement->top.path, name);
    /* A limit that outlived the last daemon stays until there is room to change it. */
    slot->max.bytes = is_new ? UNLIMITED : cgroup_limit(path.text, "memory.max");
    slot->group = CGROUP_STAT_CLOSED;
    slot->high_fd = open(cgroup_file(path.text, "memory.high").text, O_WRONLY | O_CLOEXEC);
    int r = slot->high_fd < 0 ? -errno : cgroup_stat_open(&slot->group, path.text);
    if (r >= 0)
        r = events_watch(placement->workload, cgroup_file(path.text, "memory.events"), on_slot_events, slot,
                         &slot->events);
    if (r < 0) {
        slot_free(slot);
        return r;
    }

    slot_read_events(slot);
    slot->n_oom_kills_logged = slot->n_oom_kills;
    *ret = slot;
    return 0;
}

void slot_occupy(Slot *slot, Branch *branch)
{
    slot->branch = branch;
    slot->needs_thaw = slot->is_free;
    slot->is_free = slot->at_high = false;
    slot->n_oom_kills_logged = slot->n_oom_kills;
    slot->group.charged = UNLIMITED; /* so that the next sample reads it all */
    branch->slot = slot;
    branch->member.group = &slot->group;
    branch->member.worker.want.max = MIN(branch->member.worker.want.max, slot->max.bytes);
}

int slot_provide(Placement *placement, Branch *branch)
{
    LIST_FOREACH(slot, placement->slots) {
        if (slot->is_free && !slot->is_lost) {
            slot_occupy(slot, branch);
            return 0;
        }
    }

    char name[32];
    snprintf(name, sizeof(name), SUBTREE_WORKER "%u", placement->next_number + 1);
    Slot *slot;
    int r = cgroup_create(cgroup_child(placement->top.path, name).text);
    if (r >= 0)
        r = slot_open(placement, name, true, &slot);
    if (r < 0)
        return r;

    placement->next_number++;
    slot_occupy(slot, branch);
    return 0;
}

void slot_vacate(Slot *slot)
{
    slot->branch = NULL;
    slot_limit(slot, &(WorkerWant){ .high = UNLIMITED, .max = UNLIMITED });
}

/* Whatever lived there has been moved elsewhere, and gets a new slot if it is still ours to place. */
static void slot_forget(Slot *slot)
{
    Branch *branch = slot->branch;
    if (branch) {
        branch->slot = NULL;
        branch->member.group = NULL;
        LIST_FOREACH(process, branch->processes)
            process->placed = false;
    }
    slot_free(slot);
}

void placement_tidy(Placement *placement)
{
    size_t n_free = 0;
    LIST_FOREACH(slot, placement->slots) {
        if (slot->is_lost && slot != placement->leader)
            slot_forget(slot);
        else
            n_free += slot->is_free;
    }

    LIST_FOREACH(slot, placement->slots) {
        if (slot->branch || slot->is_free || slot == placement->leader)
            continue;

        char text[64];
        int r = cgroup_read(slot->group.path, "cgroup.events", text, sizeof(text));
        if (r != -ENOENT && (r < 0 || keyed_get(text, "populated") > 0))
            continue;

        slot->is_free = r > 0 && n_free < FREE_SLOTS_MAX && cgroup_stat_read(&slot->group) == 0 &&
                        cgroup_stat_weight(&slot->group) <= RESIDUE_MAX;
        n_free += slot->is_free;
        if (!slot->is_free && cgroup_remove(slot->group.path) == 0)
            slot_free(slot);
    }
}

static int slots_open(Placement *placement)
{
    _cleanup_(strv_freep) char **names = NULL;
    int r = cgroup_children(placement->top.path, &names);

    STRV_FOREACH(name, names) {
        const char *suffix = startswith(*name, SUBTREE_WORKER);
        uint64_t number;
        Slot *slot;
        if (r >= 0 && suffix && count_parse(suffix, &number) == 0) {
            placement->next_number = MAX(placement->next_number, (unsigned)number);
            r = slot_open(placement, *name, false, &slot);
        }
    }
    return r < 0 ? r : slot_open(placement, SUBTREE_LEADER, false, &placement->leader);
}

/* The groups stay, so that the command which runs on keeps its budget. */
static void subtree_undo(const void *top)
{
    subtree_lift(top);
}

static int placement_open(Placement *placement, const char *top)
{
    Workload *workload = placement->workload;
    placement->undo_id = guardian_add(workload->engine->guardian, subtree_undo, top, strlen(top) + 1);
    int r = placement->undo_id < 0 ? placement->undo_id : cgroup_stat_open(&placement->top, top);
    if (r >= 0 && subtree_owns_base(top))
        r = cgroup_stat_open(&placement->base, subtree_base(top).text);
    if (r >= 0)
        r = events_watch(workload, cgroup_file(top, "memory.events.local"), on_top_events, placement,
                         &placement->events);
    if (r < 0)
        return r;

    /* A workload that reads files sits at its limit, where the kernel reports a hundred times a second. */
    sd_event_source_set_ratelimit(placement->events, MSEC(100), 1);
    workload->governor.want.max = placement->max.bytes = cgroup_limit(top, "memory.max");
    subtree_lift(top);
    return slots_open(placement);
}

int placement_new(Workload *workload, const char *top, Placement **ret)
{
    Placement *placement = malloc(sizeof(Placement));
    if (!placement)
        return -ENOMEM;

    *placement = (Placement){
        .workload = workload, .top = CGROUP_STAT_CLOSED, .base = CGROUP_STAT_CLOSED, .event_pending = true
    };
    int r = placement_open(placement, top);
    if (r < 0)
        placement_free(placement);
    else
        *ret = placement;
    return MIN(r, 0);
}

void placement_free(Placement *placement)
{
    Engine *engine = placement->workload->engine;
    LIST_FOREACH(slot, placement->slots)
        slot_free(slot);
    sd_event_source_disable_unref(placement->events);
    thread_pool_disown(engine->threads, &placement->max);

    if (placement->top.path && placement->unit_stopping)
        subtree_lift(placement->top.path);
    else if (placement->top.path)
        subtree_dismantle(placement->top.path);
    guardian_remove(engine->guardian, placement->undo_id);
    cgroup_stat_close(&placement->top);
    cgroup_stat_close(&placement->base);
    free(placement);
}
