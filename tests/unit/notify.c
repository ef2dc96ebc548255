/* notify.command, with real commands on a real event loop. */
#include <fcntl.h>
#include <unistd.h>

#include "engine/engine.h"
#include "linux/file.h"
#include "unit/test.h"

typedef struct Rig {
    Engine engine;
    HostConfig config;
    char path[32];
    char *command[5];
} Rig;

/* The script gets a file as $0. The engine's output stays closed, so nothing is logged. */
static void rig_init(Rig *rig, char *script)
{
    *rig = (Rig){ .config = host_config_defaults,
                  .path = "/tmp/memgov-notify-XXXXXX",
                  .command = { "sh", "-c", script, rig->path } };
    close(mkstemp(rig->path));
    rig->config.notify.command = rig->command;
    CU_ASSERT(sd_event_new(&rig->engine.event) >= 0 &&
              children_init(&rig->engine.children, rig->engine.event) >= 0 &&
              notifier_configure(&rig->engine, &rig->config) >= 0);
}

static void rig_done(Rig *rig)
{
    notifier_done(&rig->engine);
    problems_free(rig->engine.problems);
    children_restore(&rig->engine.children);
    children_done(&rig->engine.children);
    sd_event_unref(rig->engine.event);
    unlink(rig->path);
}

static void rig_note(Rig *rig, const char *workload, Action action, Reason reason)
{
    notifier_note(
        &rig->engine, NULL,
        &(Event){ .workload = workload, .decision = &(Decision){ action, reason, .detail = "$(x) \"y\"" } });
}

/* Runs until all is sent, and returns whether the file then holds this text. */
static bool rig_ends_with(Rig *rig, const char *wanted)
{
    const Notifier *notifier = &rig->engine.notifier;
    for (uint64_t end = now_usec() + SECONDS(45);
         (notifier->n_notices || notifier->n_sending) && now_usec() < end;)
        sd_event_run(rig->engine.event, SECONDS(1));

    char text[4096];
    file_read_small(AT_FDCWD, rig->path, text, sizeof(text));
    if (!streq(text, wanted))
        printf("\nwanted: %s\n   got: %s\n", wanted, text);
    return streq(text, wanted);
}

TEST(the_gravest_event_goes_first_and_a_good_recycle_is_not_sent)
{
    _cleanup_(rig_done) Rig rig;
    rig_init(&rig, "echo \"$MEMGOV_ACTION $MEMGOV_MESSAGE\" >>$0");
    rig_note(&rig, "a", ACTION_RECYCLE, REASON_ABOVE_HIGH);
    rig_note(&rig, "a", ACTION_WARN, REASON_NO_EFFECT);
    rig_note(&rig, "a", ACTION_WARN, REASON_NO_EFFECT);
    rig_note(&rig, "b", ACTION_WARN, REASON_FAILED);
    CU_ASSERT(rig_ends_with(&rig, "warn b: $(x) \"y\"\nwarn a: $(x) \"y\" (and 1 more; see 'memgov why')\n"));
}

TEST(a_storm_makes_few_calls_which_count_every_event)
{
    _cleanup_(rig_done) Rig rig;
    rig_init(&rig, "echo $MEMGOV_WORKLOAD $MEMGOV_TOTAL >>$0");
    rig.config.notify.burst = 2;
    rig.config.notify.interval_usec = HOURS(1);
    for (unsigned i = 0; i < 10000; i++)
        rig_note(&rig, short_text("w%u", i % 10).text, ACTION_WARN, REASON_NO_EFFECT);
    CU_ASSERT(rig_ends_with(&rig, "w0 1000\nw1 9000\n"));

    for (unsigned i = 0; i < 100; i++)
        rig_note(&rig, short_text("w%u", i).text, ACTION_WARN, REASON_NO_EFFECT);
    rig_note(&rig, "grave", ACTION_OOM, REASON_KERNEL_KILL);
    sd_event_run(rig.engine.event, MSEC(50));
    CU_ASSERT_EQUAL(rig.engine.notifier.n_sending, 0);

    notifier_configure(&rig.engine, &rig.config);
    CU_ASSERT(rig_ends_with(&rig, "w0 1000\nw1 9000\ngrave 101\n"));
}

TEST(a_command_that_hangs_is_a_problem_and_the_next_call_tells_of_it)
{
    _cleanup_(rig_done) Rig rig;
    rig_init(&rig, "[ $MEMGOV_WORKLOAD = hang ] && sleep 100; grep -o '\"missed\":[0-9]*' >>$0");
    rig.config.notify.timeout_usec = MSEC(50);
    rig_note(&rig, "hang", ACTION_WARN, REASON_NO_EFFECT);
    CU_ASSERT(rig_ends_with(&rig, "") && rig.engine.problems);

    rig.config.notify.timeout_usec = SECONDS(45);
    rig_note(&rig, "a", ACTION_WARN, REASON_NO_EFFECT);
    CU_ASSERT(rig_ends_with(&rig, "\"missed\":1\n") && !rig.engine.problems);
}
