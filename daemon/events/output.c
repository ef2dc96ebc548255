#include "events/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "linux/log.h"

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;

    char own[48];
    snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return streq(stream, own);
}

void output_open(Output *output, sd_event *event)
{
    output->errors_in_journal = stderr_is_journal();
    nonblock_writer_open(&output->errors, event, fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3), WRITER_STREAM);
    nonblock_writer_open_log(&output->journal, event, WRITER_JOURNAL);
}

void output_use_syslog(Output *output, sd_event *event)
{
    nonblock_writer_close(&output->journal);
    nonblock_writer_open_log(&output->syslog, event, WRITER_SYSLOG);
}

int output_open_events(Output *output, sd_event *event, const char *path)
{
    return nonblock_writer_open_file(&output->events, event, path, O_TRUNC | O_APPEND);
}

void output_close(Output *output)
{
    nonblock_writer_close(&output->journal);
    nonblock_writer_close(&output->syslog);
    nonblock_writer_close(&output->errors);
    int r = nonblock_writer_close(&output->events);
    if (r < 0)
        log_errno(r, "some events could not be written");
}

/* These are warnings, but do not mean that anything went wrong. */
static bool reason_is_a_note(Reason reason)
{
    return reason == REASON_NO_ENFORCEMENT || reason == REASON_LEFT_RUNNING ||
           reason == REASON_OUTSIDE_SERVER;
}

static bool stderr_shows(const Output *output, const Event *event)
{
    if (output->verbosity == VERBOSITY_QUIET)
        return event_priority(event) <= LOG_WARNING && !reason_is_a_note(event->decision->reason);
    return output->verbosity == VERBOSITY_VERBOSE || !event->decision->routine;
}

/* As syslog() writes it. The time is the event's, since the record may wait for syslogd. */
static void event_to_syslog(const Event *event, Text *out)
{
    char stamp[32] = "";
    struct tm local;
    if (localtime_r(&(time_t){ (time_t)(event->time_usec / SECONDS(1)) }, &local))
        strftime(stamp, sizeof(stamp), "%b %e %T ", &local);

    text_addf(out, "<%d>%smemgov[%d]: ", LOG_DAEMON | event_priority(event), stamp, getpid());
    text_add_plain(out, event->workload);
    text_add(out, ": ");
    event_sentence(event, out);
}

void output_write(Output *output, const Event *event)
{
    Text record = TEXT_FIXED(EVENT_RECORD_SIZE);
    event_to_journal(event, &record);
    bool journaled = nonblock_writer_write(&output->journal, &record) == 0;

    if (nonblock_writer_is_open(&output->syslog)) {
        text_clear(&record);
        event_to_syslog(event, &record);
        nonblock_writer_write(&output->syslog, &record);
    }

    if (stderr_shows(output, event) && !(journaled && output->errors_in_journal)) {
        text_clear(&record);
        text_addf(&record, "memgov: %s: ", event->workload);
        event_sentence(event, &record);
        text_add(&record, "\n");
        nonblock_writer_write(&output->errors, &record);
    }

    if (nonblock_writer_is_open(&output->events) || output->file.path) {
        text_clear(&record);
        event_to_json(event, &record);
        nonblock_writer_write(&output->events, &record);
        if (output->file.path)
            events_file_add(&output->file, &record);
    }
}
