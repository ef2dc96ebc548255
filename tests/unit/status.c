#include "cmd/ctl/status-page.h"

#include "cmd/ctl/why/event-log.h"
#include "test.h"

/* A worker under a 500 MiB limit that gains `per_second` for a minute, and then rests. */
static WorkerStatus after_growth(int64_t per_second, unsigned rest_seconds)
{
    static Worker worker;
    Policy policy = policy_defaults;
    policy.workers.high = MIB(500);
    worker = (Worker){ .sample.weight = MIB(200) };

    for (unsigned second = 0; second <= 60 + rest_seconds; second++) {
        if (second > 0 && second <= 60)
            worker.sample.weight += (uint64_t)per_second;
        trend_add(&worker.trend, SECONDS(1 + second), worker.sample.weight, 0);
    }
    return worker_status(&(Governor){ .policy = &policy }, &worker);
}

TEST(time_left_follows_from_growth)
{
    WorkerStatus status = after_growth((int64_t)MIB(1), 0);
    CU_ASSERT(distance((uint64_t)status.growth, MIB(60)) < KIB(1));
    CU_ASSERT(distance(status.left_usec, SECONDS(240)) < SECONDS(1));
}

TEST(a_worker_at_rest_neither_grows_nor_shrinks)
{
    CU_ASSERT_EQUAL(after_growth((int64_t)MIB(1), 5).growth, 0);
    CU_ASSERT_EQUAL(after_growth((int64_t)MIB(1), 5).left_usec, NEVER);
    CU_ASSERT(after_growth(-(int64_t)MIB(1), 0).growth < 0);
    CU_ASSERT_EQUAL(after_growth(-(int64_t)MIB(1), 5).growth, 0);
}

TEST(a_worker_that_has_become_protected_is_no_longer_due)
{
    Worker worker = { .recycle = { .cause = REASON_ABOVE_HIGH, .deferral = REASON_BUSY } },
           *workers[] = { &worker };
    Governor governor = { .policy = &policy_defaults, .workers = workers, .n_workers = 1 };
    CU_ASSERT_EQUAL(workload_status(&governor).n_waiting, 1);

    worker.is_protected = true;
    CU_ASSERT_EQUAL(workload_status(&governor).n_waiting, 0);
    CU_ASSERT_PTR_NULL(worker_status(&governor, &worker).spared);
}

static const char *row_at(size_t width, Text *out)
{
    static const TableColumn columns[] = {
        { "PID", .right = true }, { "NAME", .min_width = 6 }, { .title = "NONE" },
        { "AGE", .rank = 2 },     { "MIB", .rank = 1 },
    };
    _cleanup_(table_done)
        Table table = { .columns = columns, .n_columns = ELEMENTSOF(columns), .indent = "" };
    _cleanup_(layout_done) TextLayout layout = { .width = width };
    table_add(&table, STYLE_PLAIN, (const char *[]){ "7", "gunicorn\n", NULL, "old", "612" });
    table_show(&table, &layout);
    text_clear(out);
    text_add(out, layout.lines[1].text);
    return out->data;
}

TEST(a_table_cuts_names_and_then_drops_columns)
{
    Text row = TEXT_FIXED(80);
    CU_ASSERT_STRING_EQUAL(row_at(WIDTH_ANY, &row), "  7  gunicorn\\x0a  old  612");
    CU_ASSERT_STRING_EQUAL(row_at(21, &row), "  7  gunic~  old  612");
    CU_ASSERT_STRING_EQUAL(row_at(20, &row), "  7  gunicorn\\~  612");
    CU_ASSERT_STRING_EQUAL(row_at(4, &row), "  7~");
}

static bool wanted_by(const char *target)
{
    static const char record[] = "{\"workload\":\"f\",\"pid\":11,\"unit\":\"a@1.service\",\"pids\":[11,14],"
                                 "\"considered\":\"12 (a@2.service) 4 MiB: lighter; 13 (b) 1 MiB: busy\"}";
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    json_parse(&document, record, strlen(record));
    return event_log_wants(&(EventLog){ .target = target }, document.root);
}

TEST(a_story_takes_each_record_that_names_its_target)
{
    static const char *const named[] = { "f", "11", "12", "13", "14", "a@1", "a@2", "a@2.service" };
    static const char *const others[] = { "1", "4", "a", "a@3", "lighter" };
    ARRAY_FOREACH(target, named, ELEMENTSOF(named))
        CU_ASSERT_TRUE(wanted_by(*target));
    ARRAY_FOREACH(target, others, ELEMENTSOF(others))
        CU_ASSERT_FALSE(wanted_by(*target));
}

TEST(overlapping_readings_repeat_no_record)
{
    _cleanup_(event_log_done) EventLog log = { .n_max = 2 }, later = { 0 };
    event_log_add(&log, "1");
    event_log_add(&log, "2");
    event_log_add(&later, "2");
    event_log_add(&later, "3");
    event_log_extend(&log, &later);
    CU_ASSERT_EQUAL_FATAL(log.n_records, 2);
    CU_ASSERT_STRING_EQUAL(log.records[0], "2");
    CU_ASSERT_STRING_EQUAL(log.records[1], "3");
}

TEST(a_unit_that_is_stopping_is_not_called_protected)
{
    Policy policy = policy_defaults;
    Governor governor = { .policy = &policy };
    Worker unit = { .unit = "a.service", .is_protected = true };
    CU_ASSERT_STRING_EQUAL(worker_status(&governor, &unit).state, "stopping");

    unit.recycle.phase = PHASE_DRAINING;
    CU_ASSERT_STRING_EQUAL(worker_status(&governor, &unit).state, "leaving");

    unit.recycle.phase = PHASE_RUNNING;
    policy.workers.protect = (char *[]){ "a.*", NULL };
    CU_ASSERT_STRING_EQUAL(worker_status(&governor, &unit).state, "protected");
}

TEST(a_leader_without_a_process_leaves_a_workload_empty)
{
    Worker leader = { .is_leader = true }, *workers[] = { &leader };
    Governor governor = { .policy = &policy_defaults, .workers = workers, .n_workers = 1 };
    CU_ASSERT_STRING_EQUAL(workload_status(&governor).state, "empty");

    leader.pid = 7;
    CU_ASSERT_STRING_EQUAL(workload_status(&governor).state, "ok");
}
