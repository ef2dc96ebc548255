/* reclaim.continuous and senpai's rule, each against a model of a cgroup's pages and their LRU list. */
#include <stdio.h>

#include "core/governor.h"
#include "sim/dice.h"
#include "unit/test.h"

#define PAGE KIB(4)
#define N_PAGES 32768U /* 128 MiB */
#define SECONDS_MAX (26U * 3600)
#define RECLAIM_BATCH 32U /* the kernel frees no fewer */
#define NO_PAGE UINT32_MAX

typedef struct Page {
    double rate; /* touches a second, at random moments */
    unsigned scanned_sec;
    uint32_t next_due; /* of the pages that are read back in the same second */
    bool is_out;
} Page;

typedef struct Model {
    double (*rate)(double position);
    bool senpai;
    bool is_cache;         /* the pages are files, and there is no swap */
    bool is_locked;        /* none can be paged out */
    bool psi_is_blind;     /* to refaults */
    bool to_disk;          /* and not to zram */
    unsigned compressed;   /* the share of its size that a page takes in zram; a third by default */
    uint64_t swap_size;    /* 1 GiB by default */
    uint64_t refault_usec; /* 10 by default */
} Model;

typedef struct Host {
    Model model;
    Policy policy;
    Governor governor;
    Worker worker;
    ContinuousGroup group;
    Dice dice;

    Page pages[N_PAGES];
    uint32_t lru[N_PAGES], lru_start, n_in; /* a ring, with the next page to scan first */
    uint32_t due[SECONDS_MAX];
    unsigned now_sec;

    uint64_t psi_usec, senpai_psi_usec;
    uint64_t stall_usec, n_refaults, n_paged, n_requests, n_events;
} Host;

static void page_read_back(Host *host, uint32_t number)
{
    host->pages[number].is_out = false;
    host->pages[number].scanned_sec = 0;
    host->lru[(host->lru_start + host->n_in++) % N_PAGES] = number;
    host->n_refaults++;
    host->stall_usec += host->model.refault_usec;
    host->psi_usec += host->model.psi_is_blind ? 0 : host->model.refault_usec;
}

static void page_schedule(Host *host, uint32_t number)
{
    Page *page = &host->pages[number];
    double sec = page->rate > 0 ? host->now_sec + 1 + dice_wait(&host->dice, 1 / page->rate) : SECONDS_MAX;
    if (sec < SECONDS_MAX) {
        page->next_due = host->due[(unsigned)sec];
        host->due[(unsigned)sec] = number;
    }
}

/* Moves the pattern of use along the pages by this share of them. */
static void rates_set(Host *host, double shift)
{
    memset(host->due, 0xff, sizeof(host->due));
    for (uint32_t i = 0; i < N_PAGES; i++) {
        /* The order of the list says nothing about use. */
        host->pages[i].rate = host->model.rate(fmod((i * 7919 % N_PAGES) / (double)N_PAGES + shift, 1));
        if (host->pages[i].is_out)
            page_schedule(host, i);
    }
}

static bool page_was_touched(Host *host, const Page *page)
{
    double n_touches = page->rate * (host->now_sec - page->scanned_sec);
    return page->scanned_sec == 0 || n_touches > 10 ||
           (n_touches > 0 && dice_chance(&host->dice, -expm1(-n_touches)));
}

/* A page that was touched since its last scan gets a second chance. */
static uint64_t kernel_reclaim(Host *host, uint64_t bytes)
{
    uint64_t wanted = MAX(bytes / PAGE, RECLAIM_BATCH), n = 0;
    host->n_requests++;
    while (n < wanted && host->n_in > 0 && !host->model.is_locked) {
        uint32_t number = host->lru[host->lru_start];
        Page *page = &host->pages[number];
        host->lru_start = (host->lru_start + 1) % N_PAGES;
        if (page_was_touched(host, page)) {
            page->scanned_sec = host->now_sec;
            host->lru[(host->lru_start + host->n_in - 1) % N_PAGES] = number;
            continue;
        }
        page->is_out = true;
        page_schedule(host, number);
        host->n_in--;
        n++;
    }
    host->n_paged += n;
    return n * PAGE;
}

static void senpai_step(Host *host)
{
    if (host->now_sec % 6 != 0)
        return;
    double pressure = (double)(host->psi_usec - host->senpai_psi_usec) / 6e6;
    host->senpai_psi_usec = host->psi_usec;
    if (pressure < 0.001)
        kernel_reclaim(host, (uint64_t)((double)(host->n_in * PAGE) * 0.0005 * (1 - pressure / 0.001)));
}

static void memgov_step(Host *host)
{
    const Model *model = &host->model;
    uint64_t in = host->n_in * PAGE, out = N_PAGES * PAGE - in;
    ContinuousSample sample = { .usec = SECONDS(host->now_sec), .stall_usec = host->psi_usec };
    SwapSample swap = { 0 };
    if (model->is_cache) {
        sample.cache = in;
        sample.file_refaults = host->n_refaults;
    } else {
        sample.anonymous = in;
        sample.swapped = out;
        sample.swap_refaults = host->n_refaults;
        swap = (SwapSample){ .size = model->swap_size, .used = out, .to_disk = model->to_disk };
        swap.zram_used = model->to_disk ? 0 : out;
        swap.zram_ram = share_of(swap.zram_used, model->compressed);
    }

    continuous_begin(&host->governor, sample.usec, &swap);
    uint64_t bytes = continuous_decide(&host->governor, &host->group, &sample);
    if (bytes > 0) {
        uint64_t freed = kernel_reclaim(host, bytes);
        continuous_finished(&host->governor, &host->group, freed,
                            freed / PAGE * MIN(model->refault_usec, 50));
    }
    Decision decision;
    host->n_events += continuous_summarize(&host->governor, sample.usec, &decision);
}

static void host_run(Host *host, unsigned seconds)
{
    for (unsigned end = host->now_sec + seconds; host->now_sec < end;) {
        for (uint32_t i = host->due[++host->now_sec]; i != NO_PAGE; i = host->pages[i].next_due)
            page_read_back(host, i);
        (host->model.senpai ? senpai_step : memgov_step)(host);
    }
}

static Host *host_new(Model model)
{
    Host *host = calloc(1, sizeof(Host));
    if (!host)
        abort();
    model.compressed = model.compressed ?: PERCENT(33);
    model.swap_size = model.swap_size ?: GIB(1);
    model.refault_usec = model.refault_usec ?: 10;
    host->model = model;
    host->policy = policy_defaults;
    host->policy.reclaim.continuous = true;
    governor_init(&host->governor, &host->policy);
    governor_add_worker(&host->governor, &host->worker);
    host->worker.continuous = &host->group;
    for (; host->n_in < N_PAGES; host->n_in++)
        host->lru[host->n_in] = host->n_in;
    rates_set(host, 0);
    return host;
}

static void host_free(Host *host)
{
    governor_done(&host->governor);
    free(host);
}
DEFINE_CLEANUP(Host, host_free)
#define HOST(name, ...) _cleanup_(host_freep) Host *name = host_new((Model){ .rate = __VA_ARGS__ })

static double host_out(const Host *host)
{
    return 1 - host->n_in / (double)N_PAGES;
}

static double host_stalled(const Host *host)
{
    return (double)host->stall_usec / (double)SECONDS(host->now_sec);
}

static double a_third_hot(double position)
{
    return position < 1.0 / 3 ? 2 : 0;
}

static double all_hot(_unused_ double position)
{
    return 1;
}

/* From ten touches a second to one a day, with no edge between hot and cold. */
static double smooth(double position)
{
    return 10 * pow(1e-6, position);
}

TEST(it_finds_the_cold_pages_in_minutes_and_keeps_to_the_target)
{
    static const struct {
        const char *name;
        Model model;
        double out_min; /* after five minutes */
    } cases[] = {
        { "a third hot, zram", { .rate = a_third_hot }, 0.6 },
        { "smooth, zram", { .rate = smooth }, 0.4 },
        { "smooth, slow zram", { .rate = smooth, .refault_usec = 50 }, 0.3 },
        { "smooth, SSD", { .rate = smooth, .to_disk = true, .refault_usec = 150 }, 0.1 },
        { "smooth, SD card", { .rate = smooth, .to_disk = true, .refault_usec = 2000 }, 0.01 },
        { "smooth, cache", { .rate = smooth, .is_cache = true, .refault_usec = 100 }, 0.2 },
        { "all hot, zram", { .rate = all_hot }, 0 },
    };
    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        _cleanup_(host_freep) Host *ours = host_new(row->model), *peer = host_new(row->model);
        peer->model.senpai = true;
        host_run(ours, 300);
        host_run(peer, 300);
        double early = host_out(ours), peer_early = host_out(peer);
        unsigned seconds = getenv("SIM_REPORT") ? 6 * 3600 : 3600;
        host_run(ours, seconds - 300);
        host_run(peer, seconds - 300);
        if (getenv("SIM_REPORT"))
            printf(
                "\n%-18s out after 5 min %.2f (senpai %.2f), after 6 h %.2f (%.2f); stalled %.3f%% (%.3f%%)",
                row->name, early, peer_early, host_out(ours), host_out(peer), 100 * host_stalled(ours),
                100 * host_stalled(peer));

        CU_ASSERT(early >= row->out_min);
        /* On a slow disk, senpai gets further by stalling more. */
        CU_ASSERT(host_out(ours) >= host_out(peer) - 0.02 || host_stalled(ours) < host_stalled(peer));
        CU_ASSERT(host_stalled(ours) <= 0.001);
        CU_ASSERT(ours->n_events <= seconds / 600 + 1);
    }
}

TEST(refaults_steer_it_where_psi_misses_them)
{
    HOST(host, smooth, .psi_is_blind = true, .refault_usec = 40);
    host_run(host, 3600);
    CU_ASSERT(host_out(host) > 0.3);
    CU_ASSERT(host_stalled(host) <= 0.001);
}

TEST(a_new_working_set_stops_it_at_once_and_the_old_one_goes_later)
{
    HOST(host, a_third_hot);
    host_run(host, 600);
    rates_set(host, 0.5);
    uint64_t n_paged = host->n_paged;
    host_run(host, 60);
    CU_ASSERT_EQUAL(host->n_paged, n_paged);
    CU_ASSERT(host_out(host) < 0.4);

    host_run(host, 600);
    CU_ASSERT(host_out(host) > 0.6);
}

TEST(a_stall_without_refaults_stops_it_only_while_it_lasts)
{
    HOST(host, a_third_hot);
    host_run(host, 15);
    uint64_t n_paged = host->n_paged;
    for (int i = 0; i < 10; i++) {
        host->psi_usec += MSEC(500);
        host_run(host, 1);
    }
    CU_ASSERT_EQUAL(host->n_paged, n_paged);
    host_run(host, 30);
    CU_ASSERT(host->n_paged > n_paged);
}

/* As Go's does, every two minutes. */
TEST(a_collector_that_reads_the_whole_heap_costs_no_more_than_the_target)
{
    HOST(host, a_third_hot, .refault_usec = 40);
    for (int i = 0; i < 120; i++) {
        host_run(host, 120);
        for (uint32_t page = 0; page < N_PAGES; page++)
            if (host->pages[page].is_out)
                page_read_back(host, page);
        rates_set(host, 0);
    }
    CU_ASSERT(host->n_paged > N_PAGES);
    CU_ASSERT(host_stalled(host) <= 0.001);
}

TEST(writes_to_disk_keep_to_the_daily_limit)
{
    HOST(host, smooth, .to_disk = true, .refault_usec = 100);
    host->policy.reclaim.daily_writes = MIB(200);
    host_run(host, 24 * 3600);
    CU_ASSERT(host->n_paged * PAGE > MIB(195) && host->n_paged * PAGE <= MIB(201));
    CU_ASSERT_EQUAL(host->governor.continuous.halt, CONTINUOUS_WRITES_SPENT);
    host_run(host, 600);
    CU_ASSERT(host->n_paged * PAGE > MIB(220));

    HOST(zram, a_third_hot);
    zram->policy.reclaim.daily_writes = MIB(1);
    host_run(zram, 300);
    CU_ASSERT(host_out(zram) > 0.6);
}

TEST(it_stops_where_it_cannot_help)
{
    HOST(small, a_third_hot, .swap_size = MIB(40));
    host_run(small, 600);
    CU_ASSERT_EQUAL(small->governor.continuous.halt, CONTINUOUS_SWAP_FULL);
    CU_ASSERT(host_out(small) * 128 < 31);

    HOST(random, a_third_hot, .compressed = PERCENT(100));
    host_run(random, 600);
    CU_ASSERT_EQUAL(random->governor.continuous.halt, CONTINUOUS_INCOMPRESSIBLE);
    CU_ASSERT(host_out(random) * 128 < 20);

    HOST(locked, a_third_hot, .is_locked = true);
    host_run(locked, 3600);
    CU_ASSERT(locked->n_requests < 70);
}

TEST(a_paused_or_observed_workload_is_left_alone)
{
    HOST(host, a_third_hot);
    host->governor.sample.watch_only = true;
    host_run(host, 60);
    host->governor.sample.watch_only = false;
    host->policy.workload.mode = MODE_OBSERVE;
    host_run(host, 60);
    CU_ASSERT_EQUAL(host->n_requests, 0);
}

TEST(the_saving_is_what_left_ram_less_what_zram_takes)
{
    HOST(zram, a_third_hot, .compressed = PERCENT(25));
    HOST(cache, a_third_hot, .is_cache = true);
    host_run(zram, 600);
    host_run(cache, 600);
    CU_ASSERT_DOUBLE_EQUAL(continuous_saving(&zram->governor).net, 0.75 * 2 / 3 * MIB(128), MIB(2));
    CU_ASSERT_DOUBLE_EQUAL(continuous_saving(&cache->governor).net, 2.0 / 3 * MIB(128), MIB(2));
}

TEST(what_zswap_holds_is_no_write_and_no_whole_saving)
{
    HOST(host, all_hot);
    SwapSample swap = { .size = GIB(1), .used = MIB(100), .to_disk = true };
    continuous_begin(&host->governor, SECONDS(1), &swap);
    continuous_decide(&host->governor, &host->group, &(ContinuousSample){ .usec = SECONDS(1) });
    continuous_decide(
        &host->governor, &host->group,
        &(ContinuousSample){ SECONDS(2), .swapped = MIB(100), .zswapped = MIB(90), .zswap = MIB(30) });
    CU_ASSERT_EQUAL(host->governor.continuous.written, MIB(10));
    CU_ASSERT_EQUAL(continuous_saving(&host->governor).net, MIB(70));
}

TEST(costly_rounds_are_spaced_out)
{
    HOST(host, all_hot);
    continuous_begin(&host->governor, SECONDS(1), &(SwapSample){ 0 });
    CU_ASSERT_EQUAL(continuous_due_usec(&host->governor), SECONDS(2));
    continuous_finished(&host->governor, NULL, MIB(32), MSEC(500));
    CU_ASSERT_EQUAL(continuous_due_usec(&host->governor), SECONDS(6));
}
