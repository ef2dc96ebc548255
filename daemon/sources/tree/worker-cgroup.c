#include "sources/tree/worker-cgroup.h"

#include <fcntl.h>

#include "base/strv.h"
#include "engine/dismantle.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"

#define FREE_CGROUPS_MAX 16

/* An empty cgroup with more than this still charged is not reused: it would count for the next worker. */
#define RESIDUE_MAX MIB(2)

/* A limit that was found in place is not known, so the first wanted value is always written. */
#define UNKNOWN 0

#define RETRY_USEC MSEC(250)

#define CPU_WEIGHT_NORMAL "100"
#define CPU_WEIGHT_HIGH "1000"

/* Returns the limit that is in force after a write. One that failed is logged, and tried again soon. */
static uint64_t write_outcome(Workload *workload, int error, uint64_t bytes, const char *what,
                              const char *path)
{
    /* ENOENT and ENODEV are expected: systemd removes a service's cgroups before it reports the stop. */
    if (error < 0 && error != -ENOENT && error != -ENODEV) {
        workload_warn_ratelimited(workload, REASON_FAILED, error, "cannot set %s of %s", what, path);
        workload_wake_by(workload, now_usec() + RETRY_USEC);
    }
    return error < 0 ? UNKNOWN : bytes;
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
        limit->bytes = write_outcome(lowering->workload, lowering->error, lowering->bytes, "memory.max",
                                     lowering->path.text);
        if (lowering->error >= 0)
            workload_wake(lowering->workload);
    }
    free(lowering);
}

/* A write below memory.current blocks while the kernel reclaims, so a thread makes it. */
static void hard_limit_set(Workload *workload, HardLimit *limit, const CgroupStat *group, uint64_t bytes)
{
    if (limit->lowering || limit->bytes == bytes)
        return;
    if (bytes > group->charged) {
        int r = cgroup_set_limit(group->path, "memory.max", bytes);
        limit->bytes = write_outcome(workload, r, bytes, "memory.max", group->path);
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

static int high_open(const char *path)
{
    int fd = open(cgroup_file(path, "memory.high").text, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

/* The open descriptor lets a limit be lifted even at the open-file limit. */
static int high_write(const char *path, int fd, uint64_t bytes)
{
    ShortText text = limit_text(bytes);
    return cgroup_set_limit(path, "memory.high", bytes) >= 0 ? 0
                                                             : fd_write_all(fd, text.text, strlen(text.text));
}

/* The sample also counts memory that is charged elsewhere, such as that from before memgov came. */
static void workload_high_set(WorkloadCgroup *owner, uint64_t total)
{
    const Sample *sample = &owner->workload->governor.sample;
    uint64_t elsewhere = less_by(sample->used + sample->cache, owner->top.charged);
    uint64_t high = total == UNLIMITED ? UNLIMITED : less_by(total, elsewhere);
    if (distance(high, owner->high) <= MIN(high, owner->high) / 128)
        return;

    int r = high_write(owner->top.path, owner->high_fd, high);
    owner->high = write_outcome(owner->workload, r, high, "memory.high", owner->top.path);
}

void workload_cgroup_limit(WorkloadCgroup *owner, const GovernorWant *want)
{
    Workload *workload = owner->workload;
    uint64_t max = want->max;
    workload_high_set(owner, want->high);
    if (max != UNLIMITED)
        max = less_by(max, workload->reserved);

    if (max > 0 && more_by(max, workload->governor.sample.swap_free) > cgroup_stat_used_at_most(&owner->top))
        hard_limit_set(workload, &owner->max, &owner->top, max);
}

/*
 * At a limit above the workload's cgroup, such as the unit's MemoryMax=, the workers' memory.low counts only
 * as far as their parent's goes. The kernel shares any surplus among the others, so it must be their sum.
 */
void workload_cgroup_protect(WorkloadCgroup *owner)
{
    uint64_t low = 0;
    LIST_FOREACH(cgroup, owner->workers)
        if (cgroup->memory_low && cgroup->group.charged != UNLIMITED)
            low += cgroup->group.charged;

    /* In a shared base, this would turn the kernel on other people's processes. */
    if (low != owner->low && subtree_owns_base(owner->top.path))
        cgroup_set_limit(owner->top.path, "memory.low", low);
    owner->low = low;
}

/* memory.low and cpu.weight are only hints, so failures to set them are ignored. */
static void worker_cgroup_prioritize(WorkerCgroup *cgroup, const WorkerWant *want)
{
    const char *path = cgroup->group.path,
               *weight = want->cpu_weight_high ? CPU_WEIGHT_HIGH : CPU_WEIGHT_NORMAL;
    if (cgroup->memory_low != want->memory_low)
        cgroup_set_limit(path, "memory.low", want->memory_low ? UNLIMITED : 0);

    /* The CPU controller changes how all workers are scheduled, so it stays off until it is needed. */
    if (cgroup->cpu_weight_high != want->cpu_weight_high &&
        cgroup_write(path, "cpu.weight", weight) == -ENOENT && want->cpu_weight_high &&
        subtree_share_cpu(cgroup->owner->top.path) == 0)
        cgroup_write(path, "cpu.weight", weight);

    cgroup->memory_low = want->memory_low;
    cgroup->cpu_weight_high = want->cpu_weight_high;
}

void worker_cgroup_limit(WorkerCgroup *cgroup, const WorkerWant *want)
{
    Workload *workload = cgroup->owner->workload;
    const char *path = cgroup->group.path;

    if (cgroup->high != want->high) {
        int r = high_write(path, cgroup->high_fd, want->high);
        cgroup->is_lost |= r == -ENODEV;
        cgroup->high = write_outcome(workload, r, want->high, "memory.high", path);
    }
    hard_limit_set(workload, &cgroup->max, &cgroup->group, want->max);
    worker_cgroup_prioritize(cgroup, want);

    /* Somebody else may have frozen the group. That must not stop a new worker, or one that is to exit. */
    bool must_run = cgroup->needs_thaw ||
                    (cgroup->branch && cgroup->branch->member.worker.recycle.phase != PHASE_RUNNING);
    if (cgroup->frozen != want->frozen || must_run) {
        int r = cgroup_write(path, "cgroup.freeze", want->frozen ? "1" : "0");
        write_outcome(workload, r, want->frozen, "cgroup.freeze", path);
        if (r == 0) {
            cgroup->frozen = want->frozen;
            cgroup->needs_thaw = false;
        }
    }
}

void worker_cgroup_read_events(WorkerCgroup *cgroup)
{
    char text[256];
    int r = watched_file_read(cgroup->events, text, sizeof(text));
    cgroup->is_lost |= r == -ENODEV;
    if (r <= 0)
        return;

    uint64_t n_high = keyed_get(text, "high");
    cgroup->at_high |= n_high != cgroup->n_high;
    cgroup->n_high = n_high;
    cgroup->n_oom_kills = keyed_get(text, "oom_kill");
}

static int on_worker_events(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                            void *userdata)
{
    WorkerCgroup *cgroup = userdata;
    worker_cgroup_read_events(cgroup);
    cgroup->owner->event_pending = true;

    /* Growth in the leader's cgroup may be that of a worker whose fork the kernel did not report. */
    if (cgroup == cgroup->owner->leader && cgroup->branch)
        cgroup->branch->tree->rescan |= cgroup->at_high;
    workload_wake(cgroup->owner->workload);
    return 0;
}

static int on_top_events(sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata)
{
    WorkloadCgroup *owner = userdata;
    char text[256];
    watched_file_read(source, text, sizeof(text));
    owner->event_pending = true;
    if (owner->high != UNLIMITED && owner->leader->branch)
        owner->leader->branch->tree->rescan = true;
    workload_wake(owner->workload);
    return 0;
}

/* The guardian watches it too, so that a worker at its limit does not wait for a memgov that has stopped. */
static int events_watch(WorkloadCgroup *owner, CgroupPath file, sd_event_io_handler_t handler, void *userdata,
                        sd_event_source **ret)
{
    Engine *engine = owner->workload->engine;
    int r = engine_watch_file(engine, file, handler, userdata, ret);
    return r < 0 ? r : guardian_watch(engine->guardian, sd_event_source_get_io_fd(*ret));
}

static void worker_cgroup_free(WorkerCgroup *cgroup)
{
    LIST_REMOVE(cgroup->owner->workers, cgroup);
    thread_pool_disown(cgroup->owner->workload->engine->threads, &cgroup->max);
    sd_event_source_disable_unref(cgroup->events);
    cgroup_stat_close(&cgroup->group);
    fd_close(cgroup->high_fd);
    free(cgroup);
}

static int worker_cgroup_open(WorkloadCgroup *owner, const char *name, bool is_new, WorkerCgroup **ret)
{
    WorkerCgroup *cgroup = calloc(1, sizeof(WorkerCgroup));
    if (!cgroup)
        return -ENOMEM;

    cgroup->owner = owner;
    cgroup->high = is_new ? UNLIMITED : UNKNOWN;
    LIST_PREPEND(owner->workers, cgroup);

    CgroupPath path = cgroup_child(owner->top.path, name);
    /* A limit that outlived the last daemon stays until there is room to change it. */
    cgroup->max.bytes = is_new ? UNLIMITED : cgroup_limit(path.text, "memory.max");
    cgroup->group = CGROUP_STAT_CLOSED;
    cgroup->high_fd = high_open(path.text);
    int r = cgroup->high_fd < 0 ? cgroup->high_fd : cgroup_stat_open(&cgroup->group, path.text);
    if (r >= 0)
        r = events_watch(owner, cgroup_file(path.text, "memory.events"), on_worker_events, cgroup,
                         &cgroup->events);
    if (r < 0) {
        worker_cgroup_free(cgroup);
        return r;
    }

    worker_cgroup_read_events(cgroup);
    cgroup->n_oom_kills_logged = cgroup->n_oom_kills;
    *ret = cgroup;
    return 0;
}

void worker_cgroup_occupy(WorkerCgroup *cgroup, Branch *branch)
{
    cgroup->branch = branch;
    cgroup->needs_thaw = cgroup->is_free;
    cgroup->is_free = cgroup->at_high = false;
    cgroup->n_oom_kills_logged = cgroup->n_oom_kills;
    cgroup->group.charged = UNLIMITED; /* so that the next sample reads it all */
    branch->cgroup = cgroup;
    branch->member.group = &cgroup->group;
    if (cgroup->max.bytes != UNKNOWN)
        branch->member.worker.want.max = MIN(branch->member.worker.want.max, cgroup->max.bytes);
}

int worker_cgroup_provide(WorkloadCgroup *owner, Branch *branch)
{
    LIST_FOREACH(cgroup, owner->workers) {
        if (cgroup->is_free && !cgroup->is_lost) {
            worker_cgroup_occupy(cgroup, branch);
            return 0;
        }
    }

    char name[32];
    snprintf(name, sizeof(name), SUBTREE_WORKER "%u", owner->next_number + 1);
    WorkerCgroup *cgroup;
    int r = cgroup_create(cgroup_child(owner->top.path, name).text);
    if (r >= 0)
        r = worker_cgroup_open(owner, name, true, &cgroup);
    if (r < 0)
        return r;

    owner->next_number++;
    worker_cgroup_occupy(cgroup, branch);
    return 0;
}

void worker_cgroup_vacate(WorkerCgroup *cgroup)
{
    cgroup->branch = NULL;
    worker_cgroup_limit(cgroup, &(WorkerWant){ .high = UNLIMITED, .max = UNLIMITED });
}

/* For a cgroup that somebody removed. Its processes are placed again, if they may still be moved. */
static void worker_cgroup_forget(WorkerCgroup *cgroup)
{
    Branch *branch = cgroup->branch;
    if (branch) {
        branch->cgroup = NULL;
        branch->member.group = NULL;
        LIST_FOREACH(process, branch->processes)
            process->placed = false;
    }
    worker_cgroup_free(cgroup);
}

void workload_cgroup_tidy(WorkloadCgroup *owner)
{
    size_t n_free = 0;
    LIST_FOREACH(cgroup, owner->workers) {
        if (cgroup->is_lost && cgroup != owner->leader)
            worker_cgroup_forget(cgroup);
        else
            n_free += cgroup->is_free;
    }

    LIST_FOREACH(cgroup, owner->workers) {
        if (cgroup->branch || cgroup->is_free || cgroup == owner->leader)
            continue;

        char text[64];
        int r = cgroup_read(cgroup->group.path, "cgroup.events", text, sizeof(text));
        if (r != -ENOENT && (r < 0 || keyed_get(text, "populated") > 0))
            continue;

        cgroup->is_free = r > 0 && n_free < FREE_CGROUPS_MAX && cgroup_stat_read(&cgroup->group) == 0 &&
                          cgroup_stat_weight(&cgroup->group) <= RESIDUE_MAX;
        n_free += cgroup->is_free;
        if (!cgroup->is_free && cgroup_remove(cgroup->group.path) == 0)
            worker_cgroup_free(cgroup);
    }
}

static int worker_cgroups_open(WorkloadCgroup *owner)
{
    _cleanup_(strv_freep) char **names = NULL;
    int r = cgroup_children(owner->top.path, &names);

    STRV_FOREACH(name, names) {
        const char *suffix = startswith(*name, SUBTREE_WORKER);
        uint64_t number;
        WorkerCgroup *cgroup;
        if (r >= 0 && suffix && count_parse(suffix, &number) == 0) {
            owner->next_number = MAX(owner->next_number, (unsigned)number);
            r = worker_cgroup_open(owner, *name, false, &cgroup);
        }
    }
    return r < 0 ? r : worker_cgroup_open(owner, SUBTREE_LEADER, false, &owner->leader);
}

/* Run by the guardian after a crash or during a hang. The cgroups stay, so that the command keeps its budget.
 */
static void subtree_undo(const void *top)
{
    subtree_lift(top);
}

void workload_cgroup_forget_lifted(WorkloadCgroup *owner)
{
    owner->high = UNKNOWN;
    owner->low = 0;
    LIST_FOREACH(cgroup, owner->workers) {
        cgroup->high = UNKNOWN;
        cgroup->frozen = cgroup->memory_low = cgroup->cpu_weight_high = false;
    }
}

int workload_cgroup_new(Workload *workload, const char *top, WorkloadCgroup **ret)
{
    WorkloadCgroup *owner = *ret = malloc(sizeof(WorkloadCgroup));
    if (!owner)
        return -ENOMEM;

    *owner = (WorkloadCgroup){ .workload = workload,
                               .top = CGROUP_STAT_CLOSED,
                               .base = CGROUP_STAT_CLOSED,
                               .high_fd = high_open(top),
                               .event_pending = true };
    owner->undo_id = guardian_add(workload->engine->guardian, subtree_undo, top, strlen(top) + 1);
    int r = owner->undo_id < 0 ? owner->undo_id : cgroup_stat_open(&owner->top, top);
    if (r >= 0)
        r = MIN(owner->high_fd, 0);
    if (r >= 0 && subtree_owns_base(top))
        r = cgroup_stat_open(&owner->base, subtree_base(top).text);
    if (r >= 0)
        r = events_watch(owner, cgroup_file(top, "memory.events.local"), on_top_events, owner,
                         &owner->events);
    if (r < 0)
        return r;

    /* A workload that reads files sits at its limit, where the kernel reports a hundred times a second. */
    sd_event_source_set_ratelimit(owner->events, MSEC(100), 1);
    workload->governor.want.max = owner->max.bytes = cgroup_limit(top, "memory.max");
    subtree_lift(top);
    return worker_cgroups_open(owner);
}

void workload_cgroup_free(WorkloadCgroup *owner, bool dismantle)
{
    Engine *engine = owner->workload->engine;
    LIST_FOREACH(cgroup, owner->workers)
        worker_cgroup_free(cgroup);
    sd_event_source_disable_unref(owner->events);
    thread_pool_disown(engine->threads, &owner->max);

    if (owner->top.path && !dismantle)
        subtree_lift(owner->top.path);
    else if (owner->top.path)
        dismantle_start(engine, owner->top.path);
    guardian_remove(engine->guardian, owner->undo_id);
    fd_close(owner->high_fd);
    cgroup_stat_close(&owner->top);
    cgroup_stat_close(&owner->base);
    free(owner);
}
