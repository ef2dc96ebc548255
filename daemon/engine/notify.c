#include "engine/notify.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <syslog.h>
#include <unistd.h>

#include "base/json.h"
#include "base/strv.h"
#include "engine/workload.h"
#include "linux/file.h"
#include "linux/timer.h"
#include "policy/notify-advice.h"

#define KEY "notify.command"

/* Relief that brought too little, and signalling what a worker left behind, are parts of a normal recycle. */
static bool event_needs_person(const Event *event)
{
    Reason reason = event->decision->reason;
    return event_priority(event) <= LOG_WARNING && reason != REASON_LEFT_BEHIND &&
           reason != REASON_NOT_RELIEVED;
}

static void notice_done(Notice *notice)
{
    free(notice->workload);
    free(notice->message);
    free(notice->json);
    strv_free(notice->variables);
}

static Notice notice_take(Notifier *notifier, Notice *notice)
{
    Notice taken = *notice;
    memmove(notice, notice + 1,
            (size_t)(notifier->notices + --notifier->n_notices - notice) * sizeof(Notice));
    return taken;
}

/* Returns the number of events that they stood for. */
static uint64_t notices_clear(Notifier *notifier)
{
    uint64_t n = notifier->n_unlisted;
    ARRAY_FOREACH(notice, notifier->notices, notifier->n_notices) {
        n += notice->count;
        notice_done(notice);
    }
    notifier->n_notices = 0;
    notifier->n_unlisted = 0;
    return n;
}

static int notice_fill(Notice *notice, const Workload *workload, const Event *event)
{
    const Decision *decision = event->decision;
    _cleanup_(text_done) Text message = { 0 }, json = { 0 };
    event_message(event, &message);
    event_to_json(event, &json);
    *notice = (Notice){ decision->action, decision->reason, event_priority(event), .count = 1,
                        .workload = strdup(event->workload) };
    if (message.cut || json.cut || !notice->workload)
        return -ENOMEM;

    notice->message = TAKE_PTR(message.data);
    notice->json = TAKE_PTR(json.data);
    if (workload)
        return hook_variables_make(workload, decision, &notice->variables);
    return hook_variable_add(&notice->variables, "MEMGOV_WORKLOAD=%s", event->workload) |
           hook_variable_add(&notice->variables, "MEMGOV_REASON=%s", reason_code(decision->reason));
}

/* In a full table, a graver event takes the place of the newest of the milder ones. */
static bool place_make(Notifier *notifier, int priority)
{
    for (size_t i = notifier->n_notices; notifier->n_notices == NOTICES_MAX && i-- > 0;)
        if (notifier->notices[i].priority > priority) {
            _cleanup_(notice_done) Notice milder = notice_take(notifier, &notifier->notices[i]);
            notifier->n_unlisted += milder.count;
        }
    return notifier->n_notices < NOTICES_MAX;
}

static uint64_t allowed_usec(const Notifier *notifier)
{
    return less_by(notifier->rested_usec,
                   (notifier->config->notify.burst - UINT64_C(1)) * notifier->config->notify.interval_usec);
}

static void call_schedule(Notifier *notifier)
{
    bool is_due = notifier->n_notices > 0 && notifier->n_sending == 0;
    timer_arm(notifier->timer, is_due ? allowed_usec(notifier) : NEVER);
}

void notifier_note(Engine *engine, const Workload *workload, const Event *event)
{
    Notifier *notifier = &engine->notifier;
    if (!notifier->config || !notifier->config->notify.command || notifier->is_reporting ||
        !event_needs_person(event))
        return;

    ARRAY_FOREACH(notice, notifier->notices, notifier->n_notices)
        if (notice->action == event->decision->action && notice->reason == event->decision->reason &&
            streq(notice->workload, event->workload)) {
            notice->count++;
            return;
        }

    Notice notice = { 0 };
    if (place_make(notifier, event_priority(event)) && notice_fill(&notice, workload, event) == 0) {
        notifier->notices[notifier->n_notices++] = notice;
    } else {
        notice_done(&notice);
        notifier->n_unlisted++;
    }
    call_schedule(notifier);
}

static void loss_report(Engine *engine, uint64_t n_events, const char *why)
{
    Text text = TEXT_FIXED(256);
    text_addf(&text, KEY " may have missed %" PRIu64 " event%s, since %s; 'memgov why' has them", n_events,
              n_events == 1 ? "" : "s", why);
    engine->notifier.is_reporting = true;
    engine_report(engine, "memgov", &(Decision){ ACTION_WARN, REASON_HOOK_FAILED, .detail = text.data });
    engine->notifier.is_reporting = false;
}

static void on_call_ended(int status, void *userdata)
{
    Engine *engine = CONTAINER_OF(userdata, Engine, notifier);
    Notifier *notifier = userdata;
    problems_remove(&engine->problems, REASON_HOOK_FAILED, KEY);
    notifier->n_missed = status == 0 ? 0 : notifier->n_missed + notifier->n_sending;

    if (status != 0) {
        Text why = TEXT_FIXED(128), message = TEXT_FIXED(160);
        text_add(&why, "it ");
        if (status == -ETIMEDOUT)
            text_add(&why, "was killed at notify.timeout");
        else
            hook_end_describe(status, &why);
        text_addf(&message, "the last call of " KEY " failed: %s", why.data);
        loss_report(engine, notifier->n_sending, why.data);
        problems_put(&engine->problems,
                     &(Problem){ REASON_HOOK_FAILED, KEY, NOTIFY_FAILED_FIX, .message = message.data });
    }
    notifier->n_sending = 0;
    call_schedule(notifier);
}

/* Moves all the waiting events into the call's JSON, and returns their number. */
static uint64_t others_write(Notifier *notifier, Text *json)
{
    json_array_begin(json, "others");
    ARRAY_FOREACH(notice, notifier->notices, notifier->n_notices) {
        json_object_begin(json, NULL);
        json_add_string(json, "workload", notice->workload);
        json_add_string(json, "action", action_code(notice->action));
        json_add_string(json, "reason", reason_code(notice->reason));
        json_add_string(json, "message", notice->message);
        json_add_unsigned(json, "count", notice->count);
        json_object_end(json);
    }
    json_array_end(json);
    return notices_clear(notifier);
}

/* Makes the command's input, and adds the variables that only this hook gets. */
static int call_describe(Notifier *notifier, Notice *notice, bool with_others, Text *json)
{
    char host[256] = "";
    gethostname(host, sizeof(host) - 1);
    text_add_bytes(json, notice->json, strlen(notice->json) - strlen("}\n"));
    json_add_string(json, "host", host);
    json_add_unsigned(json, "count", notice->count);
    notifier->n_sending = notice->count + (with_others ? others_write(notifier, json) : 0);
    json_add_unsigned(json, "total", notifier->n_sending);
    json_add_unsigned(json, "missed", notifier->n_missed);
    json_object_end(json);
    text_add(json, "\n");

    _cleanup_(text_done) Text message = { 0 };
    uint64_t n_more = notifier->n_sending - 1 + notifier->n_missed;
    text_addf(&message, "MEMGOV_MESSAGE=%s", notice->message);
    if (n_more > 0)
        text_addf(&message, " (and %" PRIu64 " more; see 'memgov why')", n_more);
    if (json->cut || message.cut)
        return -ENOMEM;
    return strv_add(&notice->variables, message.data) |
           hook_variable_add(&notice->variables, "MEMGOV_ACTION=%s", action_code(notice->action)) |
           hook_variable_add(&notice->variables, "MEMGOV_TOTAL=%" PRIu64, notifier->n_sending);
}

/* The input is a file in memory, so a command that does not read it blocks nothing. */
static int call_start(Engine *engine, Notice *notice, bool with_others)
{
    Notifier *notifier = &engine->notifier;
    _cleanup_(text_done) Text json = { 0 };
    int r = call_describe(notifier, notice, with_others, &json);
    if (r < 0)
        return r;

    _cleanup_close_ int input = memfd_create("event", MFD_CLOEXEC);
    r = input < 0 ? -errno : fd_write_all(input, json.data, json.length);
    if (r < 0)
        return r;
    lseek(input, 0, SEEK_SET);
    return hook_start_with_input(&engine->children, notifier->config->notify.command, notice->variables,
                                 input, notifier->config->notify.timeout_usec, on_call_ended, notifier);
}

/* The gravest event goes first. The last call that the limit allows takes all the others along. */
static int on_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Engine *engine = userdata;
    Notifier *notifier = &engine->notifier;
    Notice *gravest = notifier->notices;
    ARRAY_FOREACH(notice, notifier->notices, notifier->n_notices)
        if (notice->priority < gravest->priority)
            gravest = notice;

    uint64_t now = now_usec();
    notifier->rested_usec = MAX(notifier->rested_usec, now) + notifier->config->notify.interval_usec;
    _cleanup_(notice_done) Notice notice = notice_take(notifier, gravest);
    int r = call_start(engine, &notice, allowed_usec(notifier) > now || notifier->n_unlisted > 0);
    if (r < 0)
        on_call_ended(r, notifier);
    return 0;
}

int notifier_configure(Engine *engine, const HostConfig *config)
{
    Notifier *notifier = &engine->notifier;
    int r = notifier->timer ? 0 : timer_new(engine->event, on_timer, engine, &notifier->timer);
    if (r < 0)
        return r;

    /* Whoever reloads may have corrected the command, and should not have to wait to see it work. */
    notifier->config = config;
    notifier->rested_usec = 0;
    problems_remove(&engine->problems, REASON_HOOK_FAILED, KEY);
    uint64_t n_dropped = config->notify.command ? 0 : notices_clear(notifier);
    if (n_dropped > 0)
        loss_report(engine, n_dropped, "it is no longer set");
    call_schedule(notifier);
    return 0;
}

void notifier_done(Engine *engine)
{
    Notifier *notifier = &engine->notifier;
    uint64_t n_dropped = notices_clear(notifier) + notifier->n_sending;
    if (n_dropped > 0)
        loss_report(engine, n_dropped, "the daemon stops");
    children_disown(&engine->children, notifier);
    sd_event_source_disable_unref(notifier->timer);
    *notifier = (Notifier){ 0 };
}
