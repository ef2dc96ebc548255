#include <inttypes.h>
#include <time.h>

#include "base/strv.h"
#include "cmd/ctl/why/event-log.h"
#include "control/status.h"

#define UNDER_TIME "          "

static Figure clock_figure(uint64_t usec, bool whole_day)
{
    Figure figure = { "?" };
    time_t seconds = (time_t)(usec / SECONDS(1));
    struct tm local;
    if (!localtime_r(&seconds, &local))
        return figure;
    if (whole_day)
        strftime(figure.text, sizeof(figure.text), "%a %F", &local);
    else
        strftime(figure.text, sizeof(figure.text), "%T  ", &local);
    return figure;
}

static bool action_is(const Json *record, char *const *actions)
{
    return strv_match(actions, json_string_or(record, "action", ""));
}

static Style record_style(const Json *record)
{
    if (action_is(record, (char *const[]){ "kill", "oom", NULL }))
        return STYLE_ALARM;
    if (action_is(record, (char *const[]){ "warn", "leak", NULL }))
        return STYLE_WARNING;
    return action_is(record, (char *const[]){ "recycle", NULL }) ? STYLE_TITLE : STYLE_PLAIN;
}

static void rivals_show(const char *considered, Page *page)
{
    _cleanup_free_ char *copy = strdup(considered);
    for (char *rest = copy, *rival; (rival = strsep(&rest, ";")) && *rival;) {
        char *colon = strrchr(rival, ':');
        const char *phrase = colon && colon[1] ? reason_phrase(colon + 2) : NULL;
        if (phrase)
            *colon = '\0';
        page_wrapf(page, STYLE_PLAIN, UNDER_TIME "passed over: ", "%s%s%s", rival + (*rival == ' '),
                   phrase ? ", since " : "", phrase ? phrase : "");
    }
}

static void sight_show(const Json *record, Page *page)
{
    uint64_t used = json_unsigned_or(record, "used", 0);
    if (used > 0)
        page_wrapf(page, STYLE_FAINT, UNDER_TIME "workload:    ",
                   "%s in use, budget %s; stalled on memory %" PRIu64 "%% of the time",
                   size_figure(used).text, size_figure(json_unsigned_or(record, "budget", UNLIMITED)).text,
                   json_unsigned_or(record, "pressure_percent", 0));
}

static void signal_show(const Json *record, Page *page)
{
    _cleanup_(text_done) Text pids = { 0 };
    for (const Json *pid = json_first(record, "pids"); pid; pid = pid->next)
        text_addf(&pids, "%s%" PRId64, pids.length > 0 ? ", " : "", json_signed_or(pid, NULL, 0));
    if (pids.length > 0)
        page_wrapf(page, STYLE_FAINT, UNDER_TIME "sent:        ", "%s to %s",
                   json_string_or(record, "signal", "a signal"), pids.data);
}

static void record_show(const Json *record, Page *page)
{
    /* Any user can write to the journal, so only root's records stand unmarked. */
    Text author = TEXT_FIXED(48);
    if (json_unsigned_or(record, "uid", 0) != 0)
        text_addf(&author, "[user %" PRIu64 "] ", json_unsigned_or(record, "uid", 0));
    page_wrapf(page, record_style(record), clock_figure(json_seconds_or(record, "time", 0), false).text,
               "%s%s", author.data, json_string_or(record, "message", ""));

    const char *command = json_string_or(record, "command", NULL);
    if (action_is(record, (char *const[]){ "recycle", "kill", "oom", "leak", NULL })) {
        if (command)
            page_wrap(page, STYLE_FAINT, UNDER_TIME "command:     ", command);
        sight_show(record, page);
        signal_show(record, page);
    }
    rivals_show(json_string_or(record, "considered", ""), page);
}

void story_show(const Story *story, Page *page)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    Figure day = { "" };
    ARRAY_FOREACH(record, story->records, story->n_records) {
        if (json_parse(&document, *record, strlen(*record)) < 0) {
            page->failed = true;
            return;
        }

        Figure its_day = clock_figure(json_seconds_or(document.root, "time", 0), true);
        if (!streq(its_day.text, day.text))
            page_add(page, STYLE_FAINT, its_day.text);
        day = its_day;
        record_show(document.root, page);
    }
}
