#include "cmd/report/comparison.h"
#include "cmd/report/recording/program-name.h"
#include "cmd/report/recording/recording-read.h"
#include "cmd/report/recording/recording-write.h"
#include "cmd/report/suggest/suggestion.h"
#include "unit/test.h"

#define HEADER "{\"format\":\"memgov-recording\",\"version\":1}\n"
#define _cleanup_profile_ _cleanup_(profile_freep)

/* The real writer, with its output kept in memory. */
typedef struct Tape {
    RecordingWriter writer;
    Text text;
    Totals totals;
    bool dropping; /* as when the disk cannot keep up */
} Tape;

static void tape_add(Tape *tape, uint64_t usec, const RecordedProcess *processes, size_t n)
{
    _cleanup_(text_done) Text line = { 0 };

    if (tape->text.length == 0)
        recording_write_header(&tape->text, &(RunFacts){ .command = "test", .backend = "proc" });
    tape->totals = (Totals){ .usec = usec, .budget = GIB(4) };
    for (size_t i = 0; i < n; i++)
        tape->totals.used = tape->totals.weight += processes[i].weight;

    RecordedSample snapshot = { tape->totals, processes, .n_processes = n };
    if (recording_write_sample(&tape->writer, &line, &snapshot) > 0 && !tape->dropping) {
        text_add(&tape->text, line.data);
        recording_writer_commit(&tape->writer, &snapshot);
    }
}

#define TAPE_ADD(tape, usec, ...) \
    tape_add(tape, usec, (RecordedProcess[]){ __VA_ARGS__ }, ELEMENTSOF(((RecordedProcess[]){ __VA_ARGS__ })))

/* NULL on failure, with "LINE: CAUSE" in `error`. */
static Profile *profile_parse(const char *data, size_t n, Text *error)
{
    _cleanup_profile_ Profile *profile = profile_new();
    _cleanup_(recording_reader_done) RecordingReader reader = { .profile = profile };

    int r = 0;
    for (size_t i = 0; i < n && r >= 0; i += 61)
        r = recording_reader_feed(&reader, data + i, MIN(61, n - i));
    if (r >= 0 && recording_reader_finish(&reader) >= 0)
        return TAKE_PTR(profile);
    if (error)
        text_addf(error, "%u: %s", (unsigned)reader.n_lines + 1, reader.error);
    return NULL;
}

static Profile *tape_finish(Tape *tape)
{
    recording_write_end(&tape->text, &tape->totals, 0);
    Profile *profile = profile_parse(tape->text.data, tape->text.length, NULL);
    recording_writer_done(&tape->writer);
    text_done(&tape->text);
    CU_ASSERT_PTR_NOT_NULL_FATAL(profile);
    return profile;
}

static const Program *program_of(const Profile *profile, const char *name)
{
    const Program *program = profile_find_program(profile, name);
    CU_ASSERT_PTR_NOT_NULL_FATAL(program);
    return program;
}

TEST(program_names_lose_their_versions)
{
    static const char *const cases[][2] = {
        { "terraform-provider-aws_v4.67.0_x5", "terraform-provider-aws" },
        { "terraform-provider-k8s_v1.2.0-rc1", "terraform-provider-k8s" },
        { "x86_64-linux-gnu-gcc-12", "x86_64-linux-gnu-gcc" },
        { "python3.11", "python" },
        { "python3", "python" },
        { "php-fpm8.2", "php-fpm" },
        { "cc1", "cc1" },
        { "cc1plus", "cc1plus" },
        { "bzip2", "bzip2" },
        { "ld.gold", "ld.gold" },
        { "7z", "7z" },
        { "1.2", "1" },
        { "-v", "-v" },
        { "a-", "a-" },
        { "", "" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++)
        CU_ASSERT_EQUAL(program_name_length(cases[i][0]), strlen(cases[i][1]));
}

TEST(a_profile_tells_a_share_of_the_peak_from_an_own_peak)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 1, 0, "core", MIB(300), .subject = "" });
    TAPE_ADD(&tape, SECONDS(1), { 1, 0, "core", MIB(100), .subject = "" },
             { 2, 2, "p-1.0", MIB(120), .subject = "" }, { 3, 3, "p-2.0", MIB(180), .subject = "" });
    TAPE_ADD(&tape, SECONDS(2), { 1, 0, "core", MIB(100), .subject = "" },
             { 4, 4, "p-1.0", MIB(10), .subject = "" });
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    const Program *core = program_of(profile, "core"), *p = program_of(profile, "p");
    CU_ASSERT(profile->peak == MIB(400) && profile->peak_usec == SECONDS(1) && profile->complete);
    CU_ASSERT(core->at_peak == MIB(100) && core->peak == MIB(300));
    CU_ASSERT(p->at_peak == MIB(300) && p->largest == MIB(180) && p->n_max == 2 && p->n_started == 3);
    CU_ASSERT(profile->programs[0] == p && profile_share(profile, p->at_peak) == PERCENT(75));
}

TEST(exec_starts_another_program_but_a_move_to_a_worker_does_not)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 2, 0, "sh", MIB(1), .subject = "" });
    TAPE_ADD(&tape, MSEC(100), { 2, 0, "cc1", MIB(50), .subject = "" });
    TAPE_ADD(&tape, MSEC(200), { 2, 2, "cc1", MIB(50), .subject = "" },
             { 3, 2, "as", MIB(20), .subject = "" });
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    CU_ASSERT(program_of(profile, "sh")->at_peak == 0 && program_of(profile, "cc1")->n_started == 1);
    CU_ASSERT_EQUAL(profile->heaviest_worker, MIB(70));
}

TEST(a_worker_is_weighed_after_all_its_processes_changed)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 2, 2, "a", MIB(1), .subject = "" }, { 3, 2, "b", MIB(90), .subject = "" });
    TAPE_ADD(&tape, SECONDS(1), { 2, 2, "a", MIB(99), .subject = "" }, { 3, 2, "b", MIB(1), .subject = "" });
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    CU_ASSERT_EQUAL(profile->heaviest_worker, MIB(100));
}

TEST(a_dropped_line_is_made_up_for)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 1, 0, "old", MIB(10), .subject = "" });
    tape.dropping = true;
    TAPE_ADD(&tape, SECONDS(1), { 2, 0, "new", MIB(20), .subject = "" },
             { 3, 0, "unseen", MIB(1), .subject = "" });
    tape.dropping = false;
    TAPE_ADD(&tape, SECONDS(2), { 2, 0, "new", MIB(20), .subject = "" });
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    CU_ASSERT(program_of(profile, "new")->at_peak == MIB(20) && program_of(profile, "old")->at_peak == 0);
    CU_ASSERT_EQUAL(profile->n_programs, 2);
}

TEST(a_restless_day_stays_small_and_keeps_a_spike_of_one_sample)
{
    Tape tape = { 0 };
    for (uint64_t i = 0; i < HOURS(24) / MSEC(250); i++) {
        uint64_t noise = MIB(i * 7919 % 20), spike = i == 100001 ? MIB(25) - noise : 0;
        TAPE_ADD(&tape, i * MSEC(250), { 1, 0, "server", MIB(200) + noise + spike, .subject = "" });
    }
    CU_ASSERT(tape.text.length < MIB(1));
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    CU_ASSERT(profile->peak == MIB(225) && profile->peak_usec == 100001 * MSEC(250));
    CU_ASSERT_EQUAL(profile->programs[0]->columns[profile->peak_usec / profile->column_usec], MIB(225));
}

TEST(growth_sees_a_leak_but_not_start_up_or_a_sawtooth)
{
    Tape tape = { 0 };
    for (uint64_t s = 0; s < 600; s++)
        TAPE_ADD(&tape, SECONDS(s), { 1, 1, "leak", MIB(50) + s * MIB(12) / 60, .subject = "" },
                 { 2, 2, "warm", MIB(MIN(s, 30) * 10), .subject = "" },
                 { 3, 3, "saw", MIB(50 + s % 40), .subject = "" });
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    int64_t growth;
    CU_ASSERT(program_growth(program_of(profile, "leak"), &growth));
    CU_ASSERT(distance((uint64_t)growth, MIB(12)) < KIB(300));
    CU_ASSERT(program_growth(program_of(profile, "warm"), &growth) && growth == 0);
    CU_ASSERT(program_growth(program_of(profile, "saw"), &growth) && growth == 0);
    CU_ASSERT_PTR_EQUAL(suggestion_make(profile).rising, program_of(profile, "leak"));
}

TEST(a_recording_opens_wherever_it_is_cut_after_its_first_line)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 1, 0, "caf\xc3\xa9 \"\n\xff", MIB(10), .subject = "" });
    TAPE_ADD(&tape, SECONDS(1), { 2, 2, "b", MIB(20), .subject = "" });
    recording_write_end(&tape.text, &tape.totals, 0);

    size_t header = strcspn(tape.text.data, "\n");
    for (size_t n = 0; n <= tape.text.length; n++) {
        _cleanup_profile_ Profile *profile = profile_parse(tape.text.data, n, NULL);
        CU_ASSERT_EQUAL(profile != NULL, n >= header);
        CU_ASSERT(!profile || profile->complete == (n + 1 >= tape.text.length));
    }
    recording_writer_done(&tape.writer);
    text_done(&tape.text);
}

TEST(bad_recordings_are_refused_with_line_and_cause)
{
    static const char *const cases[][2] = {
        { "", "1: it is empty" },
        { "[workload]\n", "1: it is not a memgov recording" },
        { "{\"action\":\"start\"}\n", "1: it is not a memgov recording" },
        { "{\"format\":\"memgov-recording\",\"version\":2}\n", "1: its format is version 2" },
        { HEADER "{\"type\":\"sample\"\n", "2: it is not JSON" },
        { HEADER "{\"type\":\"sample\",\"ms\":1}\n", "2: 'weight' is missing" },
        { HEADER "{\"type\":\"sample\",\"ms\":-1,\"weight\":1}\n", "2: 'ms' must be" },
        { HEADER "{\"type\":\"sample\",\"ms\":1,\"weight\":18446744073709551615}\n", "2: 'weight' must be" },
        { HEADER "{\"type\":\"sample\",\"ms\":1,\"weight\":1,\"gone\":[7]}\n", "2: process 7 was never" },
        { HEADER "{\"type\":\"sample\",\"ms\":1,\"weight\":1,\"new\":[[7]]}\n", "2: 'new' must" },
        { HEADER "{\"type\":\"end\",\"ms\":1,\"status\":0}\n" HEADER, "3: there is more after the end" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        Text error = TEXT_FIXED(256);
        _cleanup_profile_ Profile *profile = profile_parse(cases[i][0], strlen(cases[i][0]), &error);
        CU_ASSERT(!profile && startswith(error.data, cases[i][1]));
    }
}

TEST(what_a_later_memgov_adds_is_skipped)
{
    static const char text[] =
        HEADER "{\"type\":\"gpu\",\"cards\":[{}]}\n"
               "{\"type\":\"event\",\"ms\":1,\"action\":\"migrate\",\"reason\":\"x\"}\n"
               "{\"type\":\"sample\",\"ms\":2,\"weight\":9,\"new\":[[7,\"a\",0,1]],\"x\":{}}\n";
    _cleanup_profile_ Profile *profile = profile_parse(text, strlen(text), NULL);
    CU_ASSERT(profile && profile->peak == 9 && profile->n_programs == 1 && profile->n_events == 0);
}

TEST(programs_past_the_limit_are_summed_up)
{
    Tape tape = { 0 };
    for (unsigned i = 0; i < 3000; i++) {
        Text name = TEXT_FIXED(32);
        text_addf(&name, "t%ux", i);
        TAPE_ADD(&tape, MSEC(i), { (pid_t)i + 1, 0, name.data, MIB(1), .subject = "" });
    }
    _cleanup_profile_ Profile *profile = tape_finish(&tape);

    CU_ASSERT_EQUAL(profile->n_programs, PROFILE_PROGRAMS_MAX);
    CU_ASSERT_EQUAL(program_of(profile, "(others)")->n_started, 3000 - (PROFILE_PROGRAMS_MAX - 1));
}

TEST(a_late_kill_is_listed_after_a_flood_of_routine_events)
{
    _cleanup_profile_ Profile *profile = profile_new();
    for (int i = 0; i < 1000; i++)
        profile_add_event(profile, &(ProfileEvent){ .action = i == 900 ? ACTION_OOM : ACTION_RECLAIM });

    CU_ASSERT_EQUAL(profile->events[PROFILE_EVENTS_MAX - 1].action, ACTION_OOM);
    CU_ASSERT_EQUAL(profile_count_actions(profile), 1000);
}

static Profile *plan_of(uint64_t core, const char *provider_name, uint64_t provider)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 1, 0, "core", core, .subject = "" },
             { 2, 2, provider_name, provider, .subject = "" });
    return tape_finish(&tape);
}

TEST(the_gate_fails_just_past_the_tolerance_and_names_the_largest_gain_first)
{
    _cleanup_profile_ Profile *old = plan_of(MIB(200), "p_v1.0", MIB(800));
    _cleanup_profile_ Profile *edge = plan_of(MIB(200), "p_v1.1", MIB(900));
    _cleanup_profile_ Profile *past = plan_of(MIB(200), "p_v1.1", MIB(901));
    _cleanup_profile_ Profile *both = plan_of(MIB(300), "p_v1.1", MIB(1000));

    CU_ASSERT_EQUAL(comparison_make(edge, &old, 1, (Tolerance){ .share = PERCENT(10) }, UNLIMITED).outcome,
                    GATE_PASSED);
    Comparison c = comparison_make(past, &old, 1, (Tolerance){ .share = PERCENT(10) }, UNLIMITED);
    CU_ASSERT(c.outcome == GATE_GREW && c.n_grown == 1 && change_gain(c.grown[0].bytes) == MIB(101));
    c = comparison_make(both, &old, 1, (Tolerance){ .share = PERCENT(10) }, UNLIMITED);
    CU_ASSERT(c.n_grown == 2 && streq(c.grown[0].name, "p") && streq(c.grown[1].name, "core"));

    edge->complete = past->complete = false;
    CU_ASSERT_EQUAL(comparison_make(edge, &old, 1, (Tolerance){ .share = PERCENT(10) }, UNLIMITED).outcome,
                    GATE_UNKNOWN);
    CU_ASSERT_EQUAL(comparison_make(past, &old, 1, (Tolerance){ .share = PERCENT(10) }, UNLIMITED).outcome,
                    GATE_GREW);
}

TEST(one_odd_baseline_does_not_move_the_gate)
{
    _cleanup_profile_ Profile *low = plan_of(MIB(10), "p", MIB(800));
    _cleanup_profile_ Profile *usual = plan_of(MIB(200), "p", MIB(800));
    _cleanup_profile_ Profile *high = plan_of(MIB(900), "p", MIB(800));
    _cleanup_profile_ Profile *grown = plan_of(MIB(200), "p", MIB(950));
    Profile *baselines[] = { high, low, usual };

    CU_ASSERT_EQUAL(
        comparison_make(usual, baselines, 3, (Tolerance){ .share = PERCENT(10) }, UNLIMITED).outcome,
        GATE_PASSED);
    CU_ASSERT_EQUAL(
        comparison_make(grown, baselines, 3, (Tolerance){ .share = PERCENT(10) }, UNLIMITED).outcome,
        GATE_GREW);
}

TEST(programs_that_merely_came_to_overlap_are_named)
{
    Tape tape = { 0 };
    TAPE_ADD(&tape, 0, { 1, 0, "core", MIB(500), .subject = "" });
    TAPE_ADD(&tape, SECONDS(1), { 2, 0, "p", MIB(400), .subject = "" });
    _cleanup_profile_ Profile *apart = tape_finish(&tape);
    _cleanup_profile_ Profile *together = plan_of(MIB(500), "p", MIB(400));

    Comparison c = comparison_make(together, &apart, 1, (Tolerance){ .share = PERCENT(10) }, UNLIMITED);
    CU_ASSERT(c.outcome == GATE_GREW && c.overlap && c.n_grown == 1 && streq(c.grown[0].name, "p"));
}

TEST(a_suggested_budget_leaves_room_and_triples_after_a_kill)
{
    _cleanup_profile_ Profile *large = plan_of(MIB(400), "p", MIB(800));
    _cleanup_profile_ Profile *small = plan_of(MIB(1), "p", MIB(1));

    CU_ASSERT(suggestion_make(large).budget == MIB(1664) && suggestion_make(large).high == MIB(1024));
    CU_ASSERT_EQUAL(suggestion_make(small).budget, MIB(72));
    large->n_actions[ACTION_OOM] = 1;
    CU_ASSERT_EQUAL(suggestion_make(large).budget, MIB(3840));
}
