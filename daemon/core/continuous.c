#include "core/governor.h"

/* The share of a group's memory that is asked for in a round: it grows while that costs nothing. */
#define SHARE_MIN 0.0001
#define SHARE_START 0.002
#define SHARE_MAX 0.02
#define SHARE_GROWTH 0.25
#define LOAD_AIM 0.75 /* of the stall target, since refaults come late and unevenly */

/* Bounds the harm of the one request that reaches memory in use. */
#define REQUEST_MAX MIB(32)
#define DEBT_MAX_USEC MINUTES(30) /* as the quiet time that pays it off */
#define FUTILE_DOUBLINGS_MAX 6
#define CPU_SHARE_MAX PERCENT(10)

/* What a page costs that is read back: this machine's time to page one out, and a wait if it is on disk. */
#define PAGE_USEC_MIN 10
#define PAGE_USEC_MAX 1000
#define DISK_USEC 50
#define PAGES_ASSUMED 1024 /* at PAGE_USEC_MIN, since the first request scans every page to free a few */
#define PAGES_REMEMBERED 16384

/* The rest is for a real shortage. systemd-oomd starts to kill when 90% of swap is used. */
#define SWAP_SHARE_MAX PERCENT(75)
#define INCOMPRESSIBLE PERCENT(90)
#define INCOMPRESSIBLE_FROM MIB(16) /* with less in it, zram's slack says nothing about the data */
#define RESUME_MARGIN PERCENT(5)    /* below those two, so that a halt is not reported over and over */

#define SUMMARY_USEC MINUTES(10)

/* Older kernels cannot be told to take only cache, so whatever rules out swap stops every request. */
static ContinuousHalt halt_find(const Governor *governor)
{
    const Continuous *continuous = &governor->continuous;
    const SwapSample *swap = &continuous->swap;
    if (governor->sample.watch_only || governor_observes(governor))
        return CONTINUOUS_PAUSED;
    if (swap->size == 0)
        return CONTINUOUS_RUNS;

    unsigned margin = continuous->halt == CONTINUOUS_RUNS ? 0 : RESUME_MARGIN;
    if (swap->used >= share_of(swap->size, SWAP_SHARE_MAX - margin))
        return CONTINUOUS_SWAP_FULL;
    if (swap->to_disk && continuous->written >= governor->policy->reclaim.daily_writes)
        return CONTINUOUS_WRITES_SPENT;
    if (!swap->to_disk && swap->zram_used >= INCOMPRESSIBLE_FROM &&
        swap->zram_ram >= share_of(swap->zram_used, INCOMPRESSIBLE - margin))
        return CONTINUOUS_INCOMPRESSIBLE;
    return CONTINUOUS_RUNS;
}

void continuous_begin(Governor *governor, uint64_t now_usec, const SwapSample *swap)
{
    Continuous *continuous = &governor->continuous;
    if (continuous->day_usec == 0 || now_usec >= continuous->day_usec + HOURS(24)) {
        continuous->day_usec = now_usec;
        continuous->written = 0;
    }
    continuous->swap = *swap;
    continuous->halt = halt_find(governor);
    continuous->round_usec = now_usec;
    continuous->promised = continuous->busy_usec = 0;
}

static uint64_t sample_on_disk(const Continuous *continuous, const ContinuousSample *sample)
{
    return continuous->swap.to_disk ? less_by(sample->swapped, sample->zswapped) : 0;
}

/* The kernel does not count a cgroup's writes to swap: they are its gain there, plus what came back. */
static void amounts_follow(Governor *governor, ContinuousGroup *group, const ContinuousSample *sample)
{
    Continuous *continuous = &governor->continuous;
    const ContinuousSample *last = &group->last;
    uint64_t before = sample_on_disk(continuous, last);
    uint64_t back = less_by(sample->swap_refaults, last->swap_refaults) * governor->page_size;
    continuous->written += less_by(sample_on_disk(continuous, sample) + MIN(back, before), before);

    group->dropped += MIN(less_by(last->cache, sample->cache), group->asked);
    group->dropped = less_by(group->dropped, less_by(sample->cache, last->cache));
}

/* PSI leaves out the faults on pages that the kernel did not rank as active, so refaults get a price too. */
static uint64_t refaults_usec(const Continuous *continuous, const ContinuousSample *last,
                              const ContinuousSample *sample)
{
    uint64_t page_usec = (continuous->cpu_usec + PAGES_ASSUMED * (uint64_t)PAGE_USEC_MIN) /
                         (continuous->n_pages + PAGES_ASSUMED);
    page_usec = CLAMP(page_usec, PAGE_USEC_MIN, PAGE_USEC_MAX);
    bool from_disk = sample_on_disk(continuous, last) > last->zswapped;
    return less_by(sample->swap_refaults, last->swap_refaults) * (page_usec + (from_disk ? DISK_USEC : 0)) +
           less_by(sample->file_refaults, last->file_refaults) * (page_usec + DISK_USEC);
}

/* Returns whether the group may be asked in this round. */
static bool share_steer(const Governor *governor, ContinuousGroup *group, const ContinuousSample *sample)
{
    unsigned target = governor->policy->reclaim.stall_target;
    uint64_t allowed_usec = MAX(share_of(sample->usec - group->last.usec, target), 1);
    uint64_t priced_usec = refaults_usec(&governor->continuous, &group->last, sample);
    uint64_t cost_usec = MAX(less_by(sample->stall_usec, group->last.stall_usec), priced_usec);

    /* A stall without refaults, as at memory.high, is a reason to wait, but was not caused by paging out. */
    group->debt_usec = less_by(group->debt_usec + (priced_usec > 0 ? cost_usec : 0), allowed_usec);
    group->debt_usec = MIN(group->debt_usec, share_of(DEBT_MAX_USEC, target));

    double load = (double)cost_usec / (double)allowed_usec;
    if (load > 1)
        group->share /= MAX(load, 2);
    else if (group->debt_usec == 0)
        group->share *= 1 + SHARE_GROWTH * (1 - load / LOAD_AIM);
    group->share = CLAMP(group->share, SHARE_MIN, SHARE_MAX);
    return load <= 1 && group->debt_usec == 0;
}

/* What may still go to swap in this round. */
static uint64_t swap_room(const Governor *governor)
{
    const Continuous *continuous = &governor->continuous;
    const SwapSample *swap = &continuous->swap;
    if (swap->size == 0)
        return UNLIMITED;

    uint64_t room = less_by(share_of(swap->size, SWAP_SHARE_MAX), swap->used);
    if (swap->to_disk)
        room = MIN(room, less_by(governor->policy->reclaim.daily_writes, continuous->written));
    return less_by(room, continuous->promised);
}

static uint64_t request_size(Governor *governor, ContinuousGroup *group)
{
    const ContinuousSample *sample = &group->last;
    uint64_t pageable = sample->cache + (governor->continuous.swap.size > 0 ? sample->anonymous : 0);
    uint64_t min = charge_batches(governor, 1), room = swap_room(governor);

    group->saved_up = MIN(group->saved_up + (uint64_t)(group->share * (double)pageable), REQUEST_MAX);
    if (group->saved_up < min || room == 0)
        return 0;

    uint64_t bytes = MAX(MIN(group->saved_up, room), min);
    group->saved_up = 0;
    governor->continuous.promised += bytes;
    return bytes;
}

uint64_t continuous_decide(Governor *governor, ContinuousGroup *group, const ContinuousSample *sample)
{
    bool may_ask = false;
    if (group->last.usec == 0) {
        group->share = SHARE_START;
    } else {
        amounts_follow(governor, group, sample);
        may_ask = share_steer(governor, group, sample);
    }
    group->last = *sample;

    /* Quiet while nothing is asked says little about a large request, so it starts small again. */
    if (governor->continuous.halt != CONTINUOUS_RUNS || sample->usec < group->rest_until_usec) {
        group->share = MIN(group->share, SHARE_START);
        may_ask = false;
    }
    group->asked = may_ask ? request_size(governor, group) : 0;
    return group->asked;
}

void continuous_finished(Governor *governor, ContinuousGroup *group, uint64_t freed, uint64_t cpu_usec)
{
    Continuous *continuous = &governor->continuous;
    continuous->freed += freed;
    continuous->busy_usec += cpu_usec;
    if (!group)
        return;

    if (freed < group->asked / 4) {
        group->n_futile = MIN(group->n_futile + 1, FUTILE_DOUBLINGS_MAX);
        group->rest_until_usec = group->last.usec + (CONTINUOUS_ROUND_USEC << group->n_futile);
        return;
    }
    group->n_futile = 0;
    continuous->cpu_usec += cpu_usec;
    continuous->n_pages += freed / governor->page_size;
    if (continuous->n_pages > PAGES_REMEMBERED) {
        continuous->cpu_usec /= 2;
        continuous->n_pages /= 2;
    }
}

uint64_t continuous_due_usec(const Governor *governor)
{
    const Continuous *continuous = &governor->continuous;
    return continuous->round_usec +
           MAX(CONTINUOUS_ROUND_USEC,
               continuous->busy_usec * (uint64_t)PERCENT(100) / (uint64_t)CPU_SHARE_MAX);
}

bool continuous_summarize(Governor *governor, uint64_t now_usec, Decision *ret)
{
    Continuous *continuous = &governor->continuous;
    bool is_first = continuous->logged_usec == 0;
    if (continuous->freed == 0 || (!is_first && now_usec < continuous->logged_usec + SUMMARY_USEC))
        return false;

    *ret = (Decision){ .action = ACTION_RECLAIM,
                       .reason = REASON_COLD,
                       .bytes = governor->sample.used,
                       .amount = continuous->freed,
                       .usec = is_first ? CONTINUOUS_ROUND_USEC : now_usec - continuous->logged_usec,
                       .routine = true };
    continuous->freed = 0;
    continuous->logged_usec = now_usec;
    return true;
}

/* zram does not know whose pages it holds, so each group is charged the host's average for its swap. */
Saving continuous_saving(const Governor *governor)
{
    const SwapSample *swap = &governor->continuous.swap;
    double zram_per_byte = swap->used > 0 ? (double)swap->zram_ram / (double)swap->used : 0;
    Saving saving = { 0 };
    WORKER_FOREACH(worker, governor) {
        if (!continuous_group_counts(worker->continuous))
            continue;
        const ContinuousSample *sample = &worker->continuous->last;
        saving.swapped += sample->swapped;
        saving.compressed +=
            sample->zswap + (uint64_t)(zram_per_byte * (double)less_by(sample->swapped, sample->zswapped));
        saving.dropped += worker->continuous->dropped;
    }
    saving.net = less_by(saving.swapped + saving.dropped, saving.compressed);
    return saving;
}
