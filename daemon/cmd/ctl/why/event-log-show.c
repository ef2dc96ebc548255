/* Shows an event log as text, for `memgov why` and `memgov top`. */
#include <inttypes.h>
#include <time.h>

#include "base/strv.h"
#include "cmd/ctl/status-page.h"
#include "cmd/ctl/why/event-log.h"

#define INDENT "          "

static ShortText format_clock(uint64_t usec, bool whole_day)
{
    ShortText result = { "?" };
    time_t seconds = (time_t)(usec / SECONDS(1));
    struct tm local;
    if (!localtime_r(&seconds, &local))
        return result;
    if (whole_day)
        strftime(result.text, sizeof(result.text), "%a %F", &local);
    else
        strftime(result.text, sizeof(result.text), "%T  ", &local);
    return result;
}

static bool action_is(const json_t *record, char *const *actions)
{
    return strv_match(actions, json_string_or(record, "action", ""));
}

static Style record_style(const json_t *record)
{
    if (action_is(record, (char *const[]){ "kill", "oom", NULL }))
        return STYLE_ALARM;
    if (action_is(record, (char *const[]){ "warn", "leak", NULL }))
        return STYLE_WARNING;
    return action_is(record, (char *const[]){ "recycle", NULL }) ? STYLE_TITLE : STYLE_PLAIN;
}

static void candidates_show(const char *considered, TextLayout *layout)
{
    _cleanup_free_ char *copy = strdup(considered);
    for (char *rest = copy, *candidate; (candidate = strsep(&rest, ";")) && *candidate;) {
        char *colon = strrchr(candidate, ':');
        const char *phrase = colon && colon[1] ? reason_phrase(colon + 2) : NULL;
        if (phrase)
            *colon = '\0';
        layout_wrapf(layout, STYLE_PLAIN, INDENT "passed over: ", "%s%s%s", candidate + (*candidate == ' '),
                     phrase ? ", since " : "", phrase ? phrase : "");
    }
}

static void usage_show(const json_t *record, TextLayout *layout)
{
    uint64_t used = json_unsigned_or(record, "used", 0);
    if (used > 0)
        layout_wrapf(layout, STYLE_FAINT, INDENT "workload:    ",
                     "%s in use, budget %s; stalled on memory %" PRIu64 "%% of the time",
                     format_size(used).text, format_size(json_unsigned_or(record, "budget", UNLIMITED)).text,
                     json_unsigned_or(record, "pressure_percent", 0));
}

static void signal_show(const json_t *record, TextLayout *layout)
{
    _cleanup_(text_done) Text pids = { 0 };
    const json_t *list = json_object_get(record, "pids"), *pid;
    for (size_t i = 0; (pid = json_array_get(list, i)); i++)
        text_addf(&pids, "%s%" PRId64, pids.length > 0 ? ", " : "", json_signed_or(pid, NULL, 0));
    if (pids.length > 0)
        layout_wrapf(layout, STYLE_FAINT, INDENT "sent:        ", "%s to %s",
                     json_string_or(record, "signal", "a signal"), pids.data);
}

static void record_show(const json_t *record, TextLayout *layout)
{
    /* Any user can write to the journal, so a record that is not root's shows its author. */
    Text author = TEXT_FIXED(48);
    if (json_unsigned_or(record, "uid", 0) != 0)
        text_addf(&author, "[user %" PRIu64 "] ", json_unsigned_or(record, "uid", 0));
    layout_wrapf(layout, record_style(record), format_clock(json_seconds_or(record, "time", 0), false).text,
                 "%s%s", author.data, json_string_or(record, "message", ""));

    const char *command = json_string_or(record, "command", NULL);
    if (action_is(record, (char *const[]){ "recycle", "kill", "oom", "leak", NULL })) {
        if (command)
            layout_wrap(layout, STYLE_FAINT, INDENT "command:     ", command);
        usage_show(record, layout);
        signal_show(record, layout);
    }
    candidates_show(json_string_or(record, "considered", ""), layout);
}

void event_log_show(const EventLog *log, TextLayout *layout)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    ShortText day = { "" };
    ARRAY_FOREACH(record, log->records, log->n_records) {
        if (json_parse(&document, *record, strlen(*record)) < 0) {
            layout->failed = true;
            return;
        }

        ShortText record_day = format_clock(json_seconds_or(document.root, "time", 0), true);
        if (!streq(record_day.text, day.text))
            layout_add(layout, STYLE_FAINT, record_day.text);
        day = record_day;
        record_show(document.root, layout);
    }
}
