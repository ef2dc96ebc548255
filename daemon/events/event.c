#include "events/event.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <syslog.h>

#include "base/json.h"

#define COMMAND_SHOWN 512

/* The journal's MESSAGE_IDs. They must match memgov.catalog. */
static const struct {
    const char *id;
    int priority;
} actions[N_ACTIONS] = {
    [ACTION_START] = { "98a6f91f43cb43e7b07794a44a786e5b", LOG_INFO },
    [ACTION_WARN] = { "4c8677e9a18c41ae910fcd34bf35b591", LOG_WARNING },
    [ACTION_LEAK] = { "67f536fde8db417581d43389a43d9905", LOG_WARNING },
    [ACTION_RECLAIM] = { "be848d7368134f15b55dcf25445a2743", LOG_NOTICE },
    [ACTION_THROTTLE] = { "9e61e1e187c24884af2e71c6c1542d98", LOG_NOTICE },
    [ACTION_UNTHROTTLE] = { "fe97eb0f6e8e45fb9d26a3e5af4438f4", LOG_NOTICE },
    [ACTION_FREEZE] = { "63670e1b76304d7db384b68684bc52b2", LOG_NOTICE },
    [ACTION_THAW] = { "440ef4a72351480aa7315e8ed23c6097", LOG_NOTICE },
    [ACTION_RECYCLE] = { "87afee4d87be425bac157b1fc3c650e3", LOG_NOTICE },
    [ACTION_RECYCLED] = { "53ac8bc0abf947658588d005a706e71d", LOG_INFO },
    [ACTION_KILL] = { "b9409f74dc9c49daab6f222eb3eb938c", LOG_WARNING },
    [ACTION_OOM] = { "9ddbe60724d14d2283fb6516bb6d1561", LOG_ERR },
    [ACTION_HOLD] = { "1ead45dcc03640229edae68fd677c850", LOG_NOTICE },
    [ACTION_FINISH] = { "05527e341c3642ecb939b49e4b5615ac", LOG_INFO },
    [ACTION_SHED] = { "5c20547f47a84c09b9abbab2c685ac31", LOG_WARNING },
    [ACTION_UNSHED] = { "85aef11c3f454f4ba00e28578f9aa7ef", LOG_NOTICE },
    [ACTION_RELIEF] = { "d3b1f6a07c5e4e0c9a2f48b7615c93e2", LOG_NOTICE },
    [ACTION_RELIEVED] = { "2e7c94d85b0a4f6d8c31a9f0e4b7d651", LOG_NOTICE },
};

const char *action_message_id(Action action)
{
    return actions[action].id;
}

int event_priority(const Event *event)
{
    static const Reason errors[] = { REASON_BAD_POLICY, REASON_FAILED, REASON_NO_REPLACEMENT,
                                     REASON_RECYCLING_PAUSED, REASON_OUT_OF_MEMORY };
    ARRAY_FOREACH(reason, errors, ELEMENTSOF(errors))
        if (*reason == event->decision->reason)
            return LOG_ERR;
    return event->decision->routine ? LOG_INFO : actions[event->decision->action].priority;
}

bool event_is_dry_run(const Event *event)
{
    return event->governor && governor_observes(event->governor);
}

ShortText format_signal(int signal)
{
    const char *name = sigabbrev_np(signal);
    return name ? short_text("%s", name) : short_text("%d", signal);
}

/* Writes each field either as a JSON member or as MEMGOV_KEY=VALUE, so that the two cannot drift apart. */
typedef struct Fields {
    Text *out;
    bool json;
} Fields;

static void journal_field(Text *out, const char *key, const char *value)
{
    text_add(out, "MEMGOV_");
    for (; *key; key++)
        text_addf(out, "%c", toupper((unsigned char)*key));
    text_add(out, "=");
    text_add_plain(out, value);
    text_add(out, "\n");
}

static void field_string(Fields *fields, const char *key, const char *value)
{
    if (value && *value)
        (fields->json ? json_add_string : journal_field)(fields->out, key, value);
}

static void field_number(Fields *fields, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, value);
    if (fields->json)
        json_add_signed(fields->out, key, value);
    else
        journal_field(fields->out, key, text);
}

/* Omits the field if the value is 0 or UNLIMITED. */
static void field_if_set(Fields *fields, const char *key, uint64_t value)
{
    if (value > 0 && value <= INT64_MAX)
        field_number(fields, key, (int64_t)value);
}

static void field_pids(Fields *fields, const Outcome *outcome)
{
    if (fields->json)
        json_array_begin(fields->out, "pids");
    else
        text_add(fields->out, "MEMGOV_PIDS=");

    ARRAY_FOREACH(pid, outcome->pids, MIN(outcome->n_pids, EVENT_PIDS_MAX))
        if (fields->json)
            json_add_signed(fields->out, NULL, *pid);
        else
            text_addf(fields->out, "%s%d", pid == outcome->pids ? "" : " ", *pid);
    text_add(fields->out, fields->json ? "]" : "\n");
}

static void field_skipped(Fields *fields, const Decision *decision)
{
    Text text = TEXT_FIXED(1024);
    ARRAY_FOREACH(skipped, decision->skipped, DECISION_SKIPPED_MAX) {
        const Worker *worker = skipped->worker;
        if (worker)
            text_addf(&text, "%s%d (%s) %s: %s", text.length > 0 ? "; " : "", worker->pid,
                      worker_title(worker), format_size(worker->sample.weight).text,
                      reason_code(skipped->reason));
    }
    field_string(fields, "considered", text.data);
}

static void fields_of_subject(Fields *fields, const Event *event)
{
    const Decision *decision = event->decision;
    const char *pool = event->governor ? event->governor->policy->match.pool : NULL;
    const Worker *worker = decision->worker;
    field_if_set(fields, "pid", (uint64_t)decision->pid);
    field_string(fields, "unit", worker && worker->unit ? worker->unit : pool);
    field_string(fields, "container", worker ? worker->container : NULL);
    field_string(fields, "name", decision->name);
    if (worker && worker->command && worker->pid == decision->pid) {
        char command[COMMAND_SHOWN];
        string_copy(command, sizeof(command), worker->command);
        field_string(fields, "command", command);
    }
}

static void fields_of_numbers(Fields *fields, const Decision *decision)
{
    if (decision->bytes > 0 || (decision->pid > 0 && decision->action != ACTION_OOM))
        field_number(fields, "bytes", (int64_t)decision->bytes);
    field_if_set(fields, "limit", decision->limit);
    if (decision->reason == REASON_NOT_RELIEVED)
        field_number(fields, "amount", (int64_t)decision->amount);
    else
        field_if_set(fields, "amount", decision->amount);
    field_if_set(fields, "duration_usec", decision->usec);
    if (decision->growth != 0)
        field_number(fields, "growth_per_minute", decision->growth);

    if (decision->reason == REASON_REPLACED) {
        field_number(fields, "replacement", decision->to);
    } else if (decision->from > 0 || decision->to > 0) {
        field_number(fields, "from", decision->from);
        field_number(fields, "to", decision->to);
    }
}

static void fields_add(Fields *fields, const Event *event)
{
    field_string(fields, "workload", event->workload);
    field_string(fields, "action", action_code(event->decision->action));
    field_string(fields, "reason", reason_code(event->decision->reason));
    fields_of_subject(fields, event);
    fields_of_numbers(fields, event->decision);
    field_skipped(fields, event->decision);

    if (event->governor) {
        field_if_set(fields, "used", event->governor->sample.used);
        field_if_set(fields, "budget", event->governor->sample.budget);
        field_if_set(fields, "pressure_percent", event->governor->pressure.share / PERCENT(1));
    }
    if (event->outcome && event->outcome->signal > 0)
        field_string(fields, "signal", format_signal(event->outcome->signal).text);
    if (event->outcome && (event->outcome->signal > 0 || event->outcome->n_pids > 0))
        field_pids(fields, event->outcome);
}

void event_message(const Event *event, Text *out)
{
    text_add_plain(out, event->workload);
    text_add(out, ": ");
    event_sentence(event, out);
}

void event_to_json(const Event *event, Text *out)
{
    Text message = TEXT_FIXED(EVENT_SENTENCE_SIZE);
    event_message(event, &message);

    json_object_begin(out, NULL);
    json_add_seconds(out, "time", event->time_usec);
    fields_add(&(Fields){ out, true }, event);
    if (event_is_dry_run(event))
        json_add_bool(out, "dry_run", true);
    json_add_string(out, "message", message.data);
    json_object_end(out);
    text_add(out, "\n");
}

/* The unit that an event is about, or NULL. A decision about a unit that is gone has only its name. */
static const char *event_unit(const Event *event)
{
    const Decision *decision = event->decision;
    if (decision->worker && decision->worker->unit)
        return decision->worker->unit;
    return event->governor && event->governor->policy->match.units ? decision->name : event->service;
}

void event_to_journal(const Event *event, Text *out)
{
    Text message = TEXT_FIXED(EVENT_SENTENCE_SIZE);
    event_message(event, &message);

    text_addf(out, "MESSAGE=%s\nMESSAGE_ID=%s\nPRIORITY=%d\nSYSLOG_IDENTIFIER=memgov\n", message.data,
              action_message_id(event->decision->action), event_priority(event));
    fields_add(&(Fields){ out, false }, event);
    if (event_is_dry_run(event))
        text_add(out, "MEMGOV_DRY_RUN=1\n");

    /* `journalctl -u` shows a record with this field, if root wrote it. */
    const char *unit = event_unit(event);
    if (unit) {
        text_add(out, "OBJECT_SYSTEMD_UNIT=");
        text_add_plain(out, unit);
        text_add(out, "\n");
    }
}
