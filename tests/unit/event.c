#include <fcntl.h>

#include "events/event.h"
#include "linux/file.h"
#include "unit/test.h"

static Worker worker = { .pid = 4211, .name = "gunicorn" };

static Decision recycle(void)
{
    return (Decision){
        .action = ACTION_RECYCLE,
        .reason = REASON_ABOVE_HIGH,
        .worker = &worker,
        .pid = worker.pid,
        .name = worker.name,
        .bytes = MIB(612),
        .limit = MIB(500),
        .usec = SECONDS(3),
        .growth = (int64_t)MIB(12),
    };
}

TEST(a_recycle_reads_as_a_sentence_with_fields)
{
    Decision decision = recycle();
    Text text = TEXT_FIXED(EVENT_RECORD_SIZE);
    event_to_journal(&(Event){ .workload = "shop", .decision = &decision }, &text);

    CU_ASSERT(startswith(text.data,
                         "MESSAGE=shop: recycled worker 4211 (gunicorn): 612 MiB, above its 500 MiB "
                         "limit for 3 s, growing 12 MiB/min\n") != NULL);
    CU_ASSERT_PTR_NOT_NULL(
        strstr(text.data, "\nMEMGOV_ACTION=recycle\nMEMGOV_REASON=above-high\nMEMGOV_PID=4211\n"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text.data, "\nMEMGOV_BYTES=641728512\n"));
}

TEST(a_name_files_the_unit_for_journalctl)
{
    Decision decision = { ACTION_WARN, REASON_NO_REPLACEMENT, .name = "agent@1.service" };
    Policy policy = { .match.units = (char *[]){ "agent@*", NULL } };
    Governor governor = { .policy = &policy };
    Text text = TEXT_FIXED(EVENT_RECORD_SIZE);
    event_to_journal(&(Event){ .workload = "w", .decision = &decision }, &text);
    CU_ASSERT_PTR_NULL(strstr(text.data, "OBJECT_SYSTEMD_UNIT"));

    event_to_journal(&(Event){ .workload = "w", .service = "shop.service", .decision = &decision }, &text);
    CU_ASSERT_PTR_NOT_NULL(strstr(text.data, "\nOBJECT_SYSTEMD_UNIT=shop.service\n"));
    event_to_journal(&(Event){ .workload = "w", .governor = &governor, .decision = &decision }, &text);
    CU_ASSERT_PTR_NOT_NULL(strstr(text.data, "\nOBJECT_SYSTEMD_UNIT=agent@1.service\n"));
}

TEST(a_name_cannot_forge_a_field)
{
    Decision decision = recycle();
    decision.name = "x\nMEMGOV_PID=1\033[2J";
    Text text = TEXT_FIXED(EVENT_RECORD_SIZE);
    event_to_journal(&(Event){ .workload = "shop", .decision = &decision }, &text);

    CU_ASSERT_PTR_NOT_NULL(strstr(text.data, "x\\x0aMEMGOV_PID=1\\x1b[2J"));
    CU_ASSERT_PTR_NULL(strstr(text.data, "\nMEMGOV_PID=1"));
    CU_ASSERT_PTR_NULL(strchr(text.data, '\033'));
}

TEST(pressure_is_shown_as_time_with_its_threshold)
{
    Governor governor = { .policy = &policy_defaults, .pressure.share = PERCENT(37) };
    Decision decision = { ACTION_WARN, REASON_PRESSURE, .usec = SECONDS(5) };
    Text text = TEXT_FIXED(EVENT_SENTENCE_SIZE);
    event_sentence(&(Event){ .governor = &governor, .decision = &decision }, &text);
    CU_ASSERT_PTR_NOT_NULL(strstr(text.data, "stalled on memory 37% of the time (threshold 10%)"));
}

TEST(every_action_has_its_catalog_entry)
{
    _cleanup_(text_done) Text catalog = { 0 };
    CU_ASSERT_EQUAL_FATAL(file_read_all(AT_FDCWD, "daemon/data/memgov.catalog", MIB(1), &catalog), 0);

    for (Action action = 0; action < N_ACTIONS; action++) {
        CU_ASSERT_EQUAL(strlen(action_message_id(action)), 32);
        CU_ASSERT_PTR_NOT_NULL(strstr(catalog.data, action_message_id(action)));
    }
}

TEST(every_code_is_in_the_manual)
{
    _cleanup_(text_done) Text manual = { 0 };
    CU_ASSERT_EQUAL_FATAL(file_read_all(AT_FDCWD, "docs/events.md", MIB(1), &manual), 0);

    for (Reason reason = REASON_NONE + 1; reason < N_REASONS; reason++) {
        Text code = TEXT_FIXED(64);
        text_addf(&code, "`%s`", reason_code(reason));
        CU_ASSERT_PTR_NOT_NULL(strstr(manual.data, code.data));
    }
}
