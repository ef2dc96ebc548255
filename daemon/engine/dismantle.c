#include "engine/dismantle.h"

#include "base/list.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/timer.h"

/* The pause doubles from the first to the last, which gives a large process time to exit. */
#define PAUSE_FIRST_USEC MSEC(10)
#define PAUSE_LAST_USEC SECONDS(20)

struct Dismantle {
    Dismantle *next, *prev;
    Engine *engine;
    sd_event_source *timer;
    uint64_t pause_usec;
    char top[];
};

static void failure_report(Engine *engine, const char *top, int error)
{
    Text text = TEXT_FIXED(1024);
    text_addf(&text, "cannot remove cgroup %s: %s", top, strerror(-error));
    engine_report(engine, "memgov", &(Decision){ ACTION_WARN, REASON_FAILED, .detail = text.data });
}

static void dismantle_free(Dismantle *dismantle)
{
    LIST_REMOVE(dismantle->engine->dismantles, dismantle);
    sd_event_source_disable_unref(dismantle->timer);
    free(dismantle);
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Dismantle *dismantle = userdata;
    int r = subtree_is_built(dismantle->top) ? 0 : subtree_try_dismantle(dismantle->top);
    if (r == -EBUSY && dismantle->pause_usec < PAUSE_LAST_USEC) {
        dismantle->pause_usec *= 2;
        timer_arm(timer, now_usec() + dismantle->pause_usec);
        return 0;
    }

    if (r < 0)
        failure_report(dismantle->engine, dismantle->top, r);
    dismantle_free(dismantle);
    return 0;
}

static int retry_schedule(Engine *engine, const char *top)
{
    size_t size = strlen(top) + 1;
    Dismantle *dismantle = malloc(sizeof(Dismantle) + size);
    if (!dismantle)
        return -ENOMEM;
    *dismantle = (Dismantle){ .engine = engine, .pause_usec = PAUSE_FIRST_USEC };
    memcpy(dismantle->top, top, size);
    LIST_PREPEND(engine->dismantles, dismantle);

    int r = timer_new(engine->event, on_timer, dismantle, &dismantle->timer);
    if (r < 0)
        dismantle_free(dismantle);
    else
        timer_arm(dismantle->timer, now_usec() + dismantle->pause_usec);
    return r;
}

void dismantle_start(Engine *engine, const char *top)
{
    int r = subtree_try_dismantle(top);
    if (r == -EBUSY)
        r = retry_schedule(engine, top);
    if (r < 0)
        failure_report(engine, top, r);
}

void dismantles_finish(Engine *engine)
{
    LIST_FOREACH(dismantle, engine->dismantles) {
        subtree_dismantle(dismantle->top);
        dismantle_free(dismantle);
    }
}
