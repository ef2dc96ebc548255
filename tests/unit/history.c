/* The real history writer and reader, in simulated time, with real files. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/report/history/history-files.h"
#include "cmd/report/history/history-read.h"
#include "cmd/report/suggest/suggestion.h"
#include "linux/file.h"
#include "sim/history-host.h"
#include "unit/test.h"

#define _cleanup_profile_ _cleanup_(profile_freep)
#define DAYS(n) HOURS(24 * (n))

static const HistoryLimits roomy = { MIB(10), DAYS(30) };

typedef struct Rig {
    char directory[32];
    SimHost host;
    SimWorkload *shop;
} Rig;

static glob_t rig_files(const Rig *rig)
{
    char pattern[64];
    glob_t files = { 0 };
    snprintf(pattern, sizeof(pattern), "%s/*", rig->directory);
    glob(pattern, 0, NULL, &files);
    return files;
}

static void rig_remove_files(const Rig *rig)
{
    _cleanup_(globfree) glob_t files = rig_files(rig);
    ARRAY_FOREACH(path, files.gl_pathv, files.gl_pathc)
        unlink(*path);
}

static void rig_done(Rig *rig)
{
    rig_remove_files(rig);
    rmdir(rig->directory);
}

static void rig_start(Rig *rig, HistoryLimits limits, uint64_t ago_usec, size_t n_workers, bool of_units)
{
    if (!*rig->directory) {
        string_copy(rig->directory, sizeof(rig->directory), "/tmp/memgov-history-XXXXXX");
        CU_ASSERT_FATAL(mkdtemp(rig->directory) != NULL);
    }
    sim_host_start(&rig->host, rig->directory, limits, wall_clock_usec() - ago_usec);
    rig->shop = sim_workload_add(&rig->host, "shop", n_workers, of_units);
}

static void rig_stop(Rig *rig)
{
    sim_workload_remove(&rig->host, rig->shop);
    sim_host_stop(&rig->host);
}

static void rig_step(Rig *rig, uint64_t usec, uint64_t weight)
{
    sim_host_wait(&rig->host, usec);
    ARRAY_FOREACH(worker, rig->shop->workers, rig->shop->n_workers)
        worker->sample.weight = weight;
    sim_workload_step(&rig->host, rig->shop);
}

static void rig_hold(Rig *rig, uint64_t usec, uint64_t weight)
{
    for (uint64_t i = 0; i < usec / MINUTES(1); i++)
        rig_step(rig, MINUTES(1), weight);
}

static Profile *rig_load(const Rig *rig, const char *name, uint64_t span_usec)
{
    Profile *profile = NULL;
    CU_ASSERT_FATAL(history_load(&(HistoryQuery){ rig->directory, span_usec }, name, &profile) == 0);
    return profile;
}

TEST(a_spike_of_one_step_is_kept_and_since_leaves_it_out)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, HOURS(7), 2, false);
    rig_hold(&rig, HOURS(2), MIB(50));
    rig.shop->governor.sample.stall_usec = SECONDS(3);
    rig_step(&rig, SECONDS(1), MIB(400));
    sim_workload_log(&rig.host, rig.shop, 0, ACTION_RECYCLE, REASON_ABOVE_HIGH);
    rig_step(&rig, SECONDS(1), MIB(50));
    rig_hold(&rig, HOURS(4), MIB(50));
    rig_stop(&rig);

    _cleanup_profile_ Profile *all = rig_load(&rig, "shop", 0), *late = rig_load(&rig, "shop", HOURS(3));
    CU_ASSERT(all->peak == MIB(800) && all->heaviest_worker == MIB(400));
    CU_ASSERT(all->last.stall_usec == SECONDS(3) && late->last.stall_usec == 0);
    CU_ASSERT(all->peak_usec == HOURS(2) + SECONDS(1));
    CU_ASSERT(all->n_events == 1 && streq(all->events[0].name, "app") &&
              streq(all->programs[0]->name, "app"));
    CU_ASSERT(late->peak == MIB(100) && late->heaviest_worker == MIB(50) &&
              late->programs[0]->largest == MIB(50));
    CU_ASSERT(late->n_events == 0 && distance(late->recorded_usec, HOURS(2)) < MINUTES(1));
}

TEST(the_time_in_which_the_daemon_was_down_is_a_gap)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    for (uint64_t i = 0; i < 2; i++) {
        rig_start(&rig, roomy, HOURS(6 - 4 * i), 1, true);
        rig_hold(&rig, HOURS(1), MIB(10 + i));
        rig_stop(&rig);
    }

    _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", 0);
    CU_ASSERT(profile->recorded_usec == HOURS(2) && profile->n_heaviest == 1);
    CU_ASSERT(profile->columns[0].weight == MIB(10) && profile->columns[profile->n_columns / 2].weight == 0);
    CU_ASSERT(profile->columns[profile->n_columns - 1].weight == MIB(11));
}

TEST(a_file_opens_wherever_a_power_cut_tears_it_or_leaves_zeroes)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, HOURS(2), 1, true);
    for (uint64_t i = 1; i <= 5; i++)
        rig_step(&rig, MINUTES(1), MIB(10 * i));
    rig_stop(&rig);
    rig_start(&rig, roomy, HOURS(1), 1, true);
    rig_hold(&rig, MINUTES(1), MIB(5));
    rig_stop(&rig);

    _cleanup_(globfree) glob_t files = rig_files(&rig);
    struct stat status;
    CU_ASSERT_FATAL(files.gl_pathc == 2 && stat(files.gl_pathv[0], &status) == 0);
    uint64_t last_peak = MIB(50), n_peaks = 1;
    for (off_t size = status.st_size; size >= 0; size--) {
        CU_ASSERT(truncate(files.gl_pathv[0], size) == 0 &&
                  (size % 2 == 0 || truncate(files.gl_pathv[0], 4096) == 0));
        _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", 0);
        CU_ASSERT(profile->peak <= last_peak && profile->last.weight == MIB(5));
        n_peaks += profile->peak < last_peak;
        last_peak = profile->peak;
    }
    CU_ASSERT_EQUAL(n_peaks, 6);
}

TEST(a_full_disk_costs_detail_but_no_peak_and_no_count)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, DAYS(3), 4, true);
    rig.host.disk_error = -ENOSPC;
    for (uint64_t i = 0; i < 2000; i++) {
        rig_step(&rig, MINUTES(1), i == 1900 ? MIB(900) : MIB(20 + i % 7));
        sim_workload_log(&rig.host, rig.shop, 0, ACTION_RECYCLE, REASON_ABOVE_HIGH);
    }
    CU_ASSERT(rig.host.writer.backlog.length < KIB(25));
    rig.host.disk_error = 0;
    rig_hold(&rig, HOURS(1), MIB(20));
    rig_stop(&rig);

    _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", 0);
    CU_ASSERT(profile->heaviest_worker == MIB(900) && profile->n_actions[ACTION_RECYCLE] == 2000);
}

TEST(a_history_that_was_removed_starts_again)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, HOURS(7), 1, true);
    rig_hold(&rig, HOURS(2), MIB(20));
    rig_remove_files(&rig);
    rig_hold(&rig, HOURS(4), MIB(20));
    rig_stop(&rig);

    _cleanup_profile_ Profile *profile = rig_load(&rig, "shop@1", 0);
    CU_ASSERT(profile->peak == MIB(20) && profile->recorded_usec >= HOURS(2));
}

TEST(a_clock_that_jumps_loses_nothing)
{
    static const int64_t jumps[] = { (int64_t)DAYS(4000), -(int64_t)DAYS(15000), -(int64_t)HOURS(1) };
    ARRAY_FOREACH(jump, jumps, ELEMENTSOF(jumps)) {
        _cleanup_(rig_done) Rig rig = { 0 };
        rig_start(&rig, roomy, HOURS(10), 1, true);
        rig_hold(&rig, HOURS(1), MIB(10));
        rig.host.now.wall_usec += (uint64_t)*jump;
        rig_hold(&rig, HOURS(1), MIB(30));
        /* It is set right, after the host was suspended for five hours. */
        rig.host.now.wall_usec += HOURS(5) - (uint64_t)*jump;
        rig_hold(&rig, HOURS(1), MIB(20));
        rig_stop(&rig);

        _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", 0);
        CU_ASSERT(profile->peak == MIB(30) && distance(profile->recorded_usec, HOURS(3)) < MINUTES(1));
        CU_ASSERT(distance(profile->last.usec, HOURS(8)) < MINUTES(1));
    }
}

TEST(the_whole_time_fits_in_the_size_however_much_happens)
{
    const HistoryLimits limits = { MIB(1), DAYS(1) };
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, limits, DAYS(2), 300, true);
    for (uint64_t i = 0; i < DAYS(2) / MINUTES(1); i++) {
        rig_step(&rig, MINUTES(1), MIB(20) + MIB(i % 100));
        for (size_t j = 0; j < 20; j++)
            sim_workload_log(&rig.host, rig.shop, j, ACTION_RECYCLE, REASON_ABOVE_HIGH);
    }
    rig_stop(&rig);

    _cleanup_(globfree) glob_t files = rig_files(&rig);
    uint64_t size = 0;
    struct stat status;
    ARRAY_FOREACH(path, files.gl_pathv, files.gl_pathc)
        size += stat(*path, &status) == 0 ? (uint64_t)status.st_size : 0;
    _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", 0);
    CU_ASSERT(size <= limits.size && rig.host.n_bytes > limits.size &&
              profile->recorded_usec >= limits.keep_usec);
}

TEST(age_removes_files_but_never_the_newest_ten)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, 0, 1, true);
    rig_stop(&rig);
    for (uint64_t id = 1; id <= 15; id++)
        CU_ASSERT(history_files_append(rig.directory, &(HistoryTail){ id, 0, "\n", 1 }, roomy,
                                       wall_clock_usec()) == 0);
    _cleanup_(globfree) glob_t young = rig_files(&rig);
    CU_ASSERT(history_files_append(rig.directory, &(HistoryTail){ 15, 1, "\n", 1 }, roomy,
                                   wall_clock_usec() + DAYS(31)) == 0);
    _cleanup_(globfree) glob_t old = rig_files(&rig);
    CU_ASSERT(young.gl_pathc == 16 && old.gl_pathc == HISTORY_FILES);
}

TEST(workers_that_come_and_go_take_no_more_memory)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, HOURS(1), 2, false);
    Worker *worker = &rig.shop->workers[0];
    for (int i = 0; i < 3000; i++) {
        worker->pid = 200000 + i;
        snprintf(worker->name, sizeof(worker->name), i < 1500 ? "app" : "job%d", i);
        rig_step(&rig, 1, MIB(10));
        CU_ASSERT_FATAL(rig.shop->history.workers.n_slots <= (i < 1500 ? 3 : 70));
    }
    rig_stop(&rig);
}

TEST(observe_mode_is_told_apart_after_a_reload)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, HOURS(1), 2, true);
    for (int i = 0; i < 3; i++) {
        rig.shop->policy.workload.mode = i < 2 ? MODE_OBSERVE : MODE_ENFORCE;
        rig_hold(&rig, MINUTES(2), MIB(10));
        sim_workload_log(&rig.host, rig.shop, (size_t)i % 2, ACTION_RECYCLE, REASON_ABOVE_HIGH);
    }
    rig_stop(&rig);

    _cleanup_profile_ Profile *all = rig_load(&rig, "shop", 0), *unit = rig_load(&rig, "shop@1.service", 0);
    CU_ASSERT(all->n_actions[ACTION_RECYCLE] == 3 && all->n_dry_actions[ACTION_RECYCLE] == 2);
    CU_ASSERT(unit->peak == MIB(10) && unit->n_events == 2 && unit->events[0].dry_run &&
              !unit->events[1].dry_run);
}

TEST(a_suggestion_does_not_grow_with_a_leak)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, HOURS(26), 3, false);
    rig.host.runs_core = true;
    for (uint64_t i = 0; i < HOURS(25) / MINUTES(1); i++)
        rig_step(&rig, MINUTES(1), MIB(100) + MIB(2) * i);
    rig_stop(&rig);

    _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", 0);
    Suggestion suggestion = suggestion_make(profile);
    CU_ASSERT(suggestion.leaker && !suggestion.too_little && profile->peak > GIB(8));
    CU_ASSERT(suggestion.high > MIB(100) && suggestion.high < MIB(300));
    CU_ASSERT(share_of(suggestion.budget, THRESHOLD_ACTION) >= 3 * suggestion.high - MIB(1) &&
              suggestion.budget < GIB(1));
}

TEST(a_suggestion_tightens_as_the_history_grows_and_never_calls_for_a_remedy)
{
    _cleanup_(rig_done) Rig rig = { 0 };
    rig_start(&rig, roomy, DAYS(8), 1, true);
    for (uint64_t i = 0; i < 32; i++)
        rig_step(&rig, HOURS(6), GIB(1));
    rig_stop(&rig);

    uint64_t before = UNLIMITED;
    for (uint64_t span_usec = HOURS(12); span_usec < DAYS(9); span_usec *= 4) {
        _cleanup_profile_ Profile *profile = rig_load(&rig, "shop", span_usec);
        Suggestion suggestion = suggestion_make(profile);
        CU_ASSERT(suggestion.too_little == (span_usec < DAYS(1)) && !suggestion.leaker);
        CU_ASSERT(suggestion.budget < before && share_of(suggestion.budget, THRESHOLD_ACTION) > GIB(1));
        before = suggestion.budget;
    }
}
