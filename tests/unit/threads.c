/* The thread pool, and what children inherit. */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/prctl.h>

#include "engine/engine.h"
#include "linux/file.h"
#include "unit/test.h"

typedef struct Waiter {
    ThreadTask task;
    sem_t *gate; /* or NULL */
    bool is_done;
} Waiter;

static void waiter_work(ThreadTask *task)
{
    Waiter *waiter = CONTAINER_OF(task, Waiter, task);
    if (waiter->gate)
        sem_wait(waiter->gate);
}

static void waiter_done(ThreadTask *task)
{
    CONTAINER_OF(task, Waiter, task)->is_done = true;
}

static bool loop_until(Engine *engine, const bool *flag)
{
    for (uint64_t deadline = now_usec() + SECONDS(30); !*flag && now_usec() < deadline;)
        sd_event_run(engine->event, MSEC(100));
    return *flag;
}

TEST(blocked_tasks_do_not_hold_up_another)
{
    Engine engine = { 0 };
    CU_ASSERT_FATAL(engine_init(&engine) >= 0);
    sem_t gate;
    sem_init(&gate, 0, 0);

    Waiter waiters[20], *last = &waiters[ELEMENTSOF(waiters) - 1];
    ARRAY_FOREACH(waiter, waiters, ELEMENTSOF(waiters)) {
        *waiter =
            (Waiter){ { .work = waiter_work, .done = waiter_done }, .gate = waiter == last ? NULL : &gate };
        CU_ASSERT_EQUAL(thread_pool_submit(engine.threads, &waiter->task), 0);
    }
    CU_ASSERT(loop_until(&engine, &last->is_done));
    CU_ASSERT_FALSE(waiters[0].is_done);

    for (size_t i = 0; i < ELEMENTSOF(waiters); i++)
        sem_post(&gate);
    ARRAY_FOREACH(waiter, waiters, ELEMENTSOF(waiters))
        CU_ASSERT(loop_until(&engine, &waiter->is_done));
    engine_done(&engine);
}

static void on_hook_exit(int status, void *userdata)
{
    CU_ASSERT_EQUAL(status, 0);
    *(bool *)userdata = true;
}

TEST(a_hook_gets_the_huge_pages_that_the_daemon_gave_up)
{
    /* qemu-user does not pass the setting on. */
    if (prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) != 0)
        return;
    char status[8192];
    file_read_small(AT_FDCWD, "/proc/self/status", status, sizeof(status));
    ShortText line = short_text("THP_enabled:.%d", strstr(status, "THP_enabled:\t1") != NULL);

    Engine engine = { 0 };
    CU_ASSERT_FATAL(engine_init(&engine) >= 0);
    own_huge_pages_disable(&engine.children);
    CU_ASSERT_EQUAL(prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L), 1);

    bool has_ended = false;
    char *argv[] = { "grep", "-q", line.text, "/proc/self/status", NULL };
    CU_ASSERT_EQUAL(hook_start(&engine.children, argv, NULL, SECONDS(30), on_hook_exit, &has_ended), 0);
    CU_ASSERT(loop_until(&engine, &has_ended));
    prctl(PR_SET_THP_DISABLE, 0L, 0L, 0L, 0L);
    engine_done(&engine);
}
