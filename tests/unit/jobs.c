/* The jobserver's token count, MAKEFLAGS, the peak cache, and the messages of `memgov job`. */
#include "cmd/run/jobs/job-message.h"
#include "cmd/run/jobs/peaks.h"
#include "cmd/run/jobserver/makeflags.h"
#include "cmd/run/runtimes/heap-limit.h"
#include "core/jobs/tokens.h"
#include "linux/proc/cmdline.h"
#include "unit/test.h"

/* Audits the same count ten times a second, and returns the first finding. */
static TokenFinding audit_for(Tokens *tokens, uint64_t usec, int in_pool, int n_jobs, int max_active)
{
    static uint64_t now_usec;
    TokenFinding finding = TOKENS_IN_ORDER;
    for (uint64_t end = now_usec + usec; now_usec < end && finding == TOKENS_IN_ORDER;) {
        unsigned n;
        now_usec += MSEC(100);
        finding =
            tokens_audit(tokens, &(TokenCount){ now_usec, in_pool, n_jobs, max_active, .max_jobs = 4 }, &n);
    }
    return finding;
}

TEST(tokens_without_a_holder_are_written_off)
{
    Tokens tokens = { .issued = 3 };
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(9), 0, 4, 4), TOKENS_IN_ORDER);
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(1), 0, 2, 2), TOKENS_IN_ORDER);
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(2), 0, 2, 2), TOKENS_LOST);
    CU_ASSERT_EQUAL(tokens.issued, 1);
}

TEST(threads_may_hold_tokens)
{
    Tokens tokens = { .issued = 3 };
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(60), 0, 1, 4), TOKENS_IN_ORDER);
}

TEST(gaps_between_jobs_are_no_loss)
{
    Tokens tokens = { .issued = 3 };
    for (int i = 0; i < 20; i++)
        CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(1), 0, 3 + i % 2, 3 + i % 2), TOKENS_IN_ORDER);
}

TEST(tokens_that_were_never_issued_are_counted)
{
    Tokens tokens = { .issued = 3 };
    CU_ASSERT_EQUAL(audit_for(&tokens, MSEC(100), 8, 1, 1), TOKENS_SURPLUS);
    CU_ASSERT_EQUAL(tokens.issued, 8);

    tokens = (Tokens){ .issued = 3 };
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(1), 2, 4, 4), TOKENS_SURPLUS);
    CU_ASSERT(tokens.issued == 5 && !tokens.ignored);
}

TEST(a_client_that_ignores_or_leaves_the_pool_is_found_once)
{
    Tokens tokens = { .issued = 3 };
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(1), 3, 3, 3), TOKENS_IGNORED);
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(9), 3, 3, 3), TOKENS_IN_ORDER);
    CU_ASSERT_EQUAL(tokens.issued, 3);

    tokens = (Tokens){ .issued = 3 };
    CU_ASSERT_EQUAL(audit_for(&tokens, SECONDS(1), 2, 9, 9), TOKENS_IGNORED);
}

TEST(makeflags_keep_all_but_parallelism)
{
    static const char *const cases[][2] = {
        { NULL, " -j4 --jobserver-auth=5,6" },
        { "ks", "ks -j4 --jobserver-auth=5,6" },
        { "-j 8 -k --jobs=3", " -k -j4 --jobserver-auth=5,6" },
        { "s -j2 --jobserver-auth=fifo:/x --jobserver-auth 3,4 -Ia\\ -jb",
          "s -Ia\\ -jb -j4 --jobserver-auth=5,6" },
        { " -j -- A=-j9\\ b", " -j4 --jobserver-auth=5,6 -- A=-j9\\ b" },
    };
    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        Text out = TEXT_FIXED(200);
        makeflags_write(&out, (*row)[0], &(JobserverAddress){ 4, NULL, 5, 6 });
        CU_ASSERT_STRING_EQUAL(text_string(&out), (*row)[1]);
    }
}

TEST(makeflags_hide_the_fifo_from_an_old_make_and_replace_those_of_an_outer_run)
{
    Text outer = TEXT_FIXED(400), inner = TEXT_FIXED(400);
    makeflags_write(&outer, "k -- A=b", &(JobserverAddress){ 4, "/f", 5, 6 });
    CU_ASSERT_PTR_NOT_NULL(strstr(outer.data, "$(.FEATURES)), --jobserver-auth=fifo:/f ,"));

    makeflags_write(&inner, outer.data, &(JobserverAddress){ 2, NULL, 7, 8 });
    CU_ASSERT_STRING_EQUAL(text_string(&inner), "k -j2 --jobserver-auth=7,8 -- A=b");
}

TEST(a_job_is_named_by_its_source_or_target_and_never_by_a_secret)
{
    static const char *const cases[][2] = {
        { "g++ -O2 -MF obj/a.d -c src/parser.cc -o obj/parser.o", "parser.cc" },
        { "g++ a.o b.o -o bin/app -lm", "app" },
        { "rustc --crate-name serde --edition=2021 src/lib.rs", "serde" },
        { "python3 convert.py --verbose in/a.tif", "convert.py" },
        { "convert in/a.tif", "a.tif" },
        { "curl https://user:pass.word@host/x.tar --token abc.def KEY=a.c", "" },
        { "sleep 1.5", "" },
    };
    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        char arguments[128], subject[WORKER_NAME_SIZE];
        size_t length = strlen((*row)[0]);
        for (size_t i = 0; i <= length; i++)
            arguments[i] = (char)((*row)[0][i] == ' ' ? '\0' : (*row)[0][i]);
        subject_name(arguments, length, subject, sizeof(subject));
        CU_ASSERT_STRING_EQUAL(subject, (*row)[1]);
    }
}

TEST(heap_limits_are_read_as_the_runtimes_do)
{
    CU_ASSERT_EQUAL(
        heap_limit_parse(RUNTIME_NODE, "--max-old-space-size=200 node --max_old_space_size=64 a.js", GIB(8)),
        MIB(64));
    CU_ASSERT_EQUAL(heap_limit_parse(RUNTIME_NODE, "node -Xmx1g", GIB(8)), 0);
    CU_ASSERT_EQUAL(heap_limit_parse(RUNTIME_JVM, "java -Xmx2G -XX:ErgoHeapSizeLimit=300m", GIB(8)), GIB(2));
    CU_ASSERT_EQUAL(heap_limit_parse(RUNTIME_JVM, "-XX:MaxRAMPercentage=50.0", 1000), 500);
}

TEST(peaks_rise_at_once_and_fall_slowly)
{
    _cleanup_(peaks_done) Peaks peaks = { 0 };
    peaks_note(&peaks, 1, (Forecast){ .peak = 100 });
    peaks_note(&peaks, 1, (Forecast){ .peak = 500 });
    CU_ASSERT_EQUAL(peaks_get(&peaks, 1).peak, 500);
    peaks_note(&peaks, 1, (Forecast){ .peak = 100 });
    CU_ASSERT_EQUAL(peaks_get(&peaks, 1).peak, 400);
    peaks_note(&peaks, 1, (Forecast){ .peak = 50, .cut_short = true });
    CU_ASSERT(peaks_get(&peaks, 1).peak == 400 && !peaks_get(&peaks, 1).cut_short);
}

TEST(peaks_are_bounded_and_survive_the_file)
{
    _cleanup_(peaks_done) Peaks peaks = { 0 }, again = { 0 };
    _cleanup_(text_done) Text text = { 0 };
    for (uint64_t key = 0; key < PEAKS_MAX + 10; key++) {
        peaks_note(&peaks, key, (Forecast){ UNLIMITED, .cut_short = key % 2 });
        peaks_note(&peaks, 0, (Forecast){ .peak = 7 });
    }

    unsigned line;
    peaks_write(&peaks, &text);
    CU_ASSERT(text.length <= PEAKS_FILE_MAX);
    CU_ASSERT_EQUAL(peaks_parse(text.data, text.length, &again, &line), 0);
    CU_ASSERT_EQUAL(again.by_key.n, PEAKS_MAX);
    CU_ASSERT(peaks_get(&again, 0).peak > 0 && peaks_get(&again, 10).peak == 0);
    CU_ASSERT(peaks_get(&again, 11).cut_short && !peaks_get(&again, 12).cut_short);
}

TEST(damaged_peaks_are_refused_whole)
{
    static const struct {
        const char *text;
        int error;
        unsigned line;
    } cases[] = {
        { "", -EBADMSG, 1 },
        { "memgov-peaks 2\nend 0\n", -EPROTONOSUPPORT, 1 },
        { "memgov-peaks 1\n00000000000000aa 5 =\n", -EBADMSG, 3 },
        { "memgov-peaks 1\n00000000000000aa 5 =\nend 2\n", -EBADMSG, 3 },
        { "memgov-peaks 1\n00000000000000aa 5 =\n00000000000000ab -5 =\nend 2\n", -EBADMSG, 3 },
        { "memgov-peaks 1\naa 5 =\nend 1\n", -EBADMSG, 2 },
        { "memgov-peaks 1\nend 0\nmore", -EBADMSG, 2 },
    };
    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        Peaks peaks = { 0 };
        unsigned line;
        CU_ASSERT_EQUAL(peaks_parse(row->text, strlen(row->text), &peaks, &line), row->error);
        CU_ASSERT(line == row->line && peaks.by_key.n == 0);
    }
}

TEST(job_messages_are_checked)
{
    JobMessage good = { JOB_PROTOCOL_VERSION, JOB_ASK, .name = "cc" }, bad = good, parsed;
    CU_ASSERT_EQUAL(job_message_parse(&good, sizeof(good), &parsed), 0);
    CU_ASSERT_EQUAL(job_message_parse(&good, sizeof(good) - 1, &parsed), -EBADMSG);
    memset(bad.name, 'x', sizeof(bad.name));
    CU_ASSERT_EQUAL(job_message_parse(&bad, sizeof(bad), &parsed), -EBADMSG);
    good.version++;
    CU_ASSERT_EQUAL(job_message_parse(&good, sizeof(good), &parsed), -EPROTONOSUPPORT);
}
