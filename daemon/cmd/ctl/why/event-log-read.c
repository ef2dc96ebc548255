#include "cmd/ctl/why/event-log-read.h"

#include <systemd/sd-journal.h>
#include <unistd.h>

#include "base/json.h"
#include "events/event.h"
#include "events/events-file.h"
#include "linux/file.h"
#include "linux/nonblock-writer.h"
#include "policy/policy-file.h"

#define RECORD_LINE_MAX (4 * EVENT_RECORD_SIZE)

static int entry_to_json(sd_journal *journal, Text *out)
{
    const void *data;
    size_t length;
    uint64_t usec = 0, uid;
    sd_journal_get_realtime_usec(journal, &usec);

    text_clear(out);
    json_object_begin(out, NULL);
    json_add_seconds(out, "time", usec);
    SD_JOURNAL_FOREACH_DATA(journal, data, length)
    {
        _cleanup_free_ char *field = strndup(data, length);
        if (!field)
            return -ENOMEM;
        if (startswith(field, "_UID=") && count_parse(field + strlen("_UID="), &uid) == 0)
            json_add_unsigned(out, "uid", uid);
        journal_field_to_json(field, out);
    }
    json_object_end(out);
    return out->cut ? -ENOMEM : 0;
}

static int journal_open(sd_journal **ret)
{
    int r = sd_journal_open(ret, SD_JOURNAL_LOCAL_ONLY);
    for (Action action = 0; r >= 0 && action < N_ACTIONS; action++) {
        Text match = TEXT_FIXED(64);
        text_addf(&match, "MESSAGE_ID=%s", action_message_id(action));
        r = sd_journal_add_match(*ret, match.data, match.length);
    }
    return r < 0 ? r : sd_journal_seek_tail(*ret);
}

/* Reads backwards, so as to stop as soon as the log is full. */
int event_log_read_journal(EventLog *log)
{
    _cleanup_(sd_journal_closep) sd_journal *journal = NULL;
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    _cleanup_(text_done) Text line = { 0 };

    int r = journal_open(&journal);
    while (r >= 0 && log->n_records <= log->n_max && (r = sd_journal_previous(journal)) > 0) {
        r = entry_to_json(journal, &line);
        if (r >= 0)
            r = json_parse(&document, line.data, line.length);
        if (r >= 0 && json_seconds_or(document.root, "time", 0) < log->since_usec)
            break;
        if (r >= 0 && event_log_wants(log, document.root))
            r = event_log_add(log, line.data);
    }
    event_log_reverse(log);
    event_log_trim(log);
    return MIN(r, 0);
}

bool journal_exists(void)
{
    return access(JOURNAL_SOCKET, F_OK) == 0;
}

bool journal_is_readable(void)
{
    _cleanup_(sd_journal_closep) sd_journal *journal = NULL;
    return sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) >= 0 &&
           sd_journal_next(journal) > 0;
}

/* Returns what is wrong with the line, or NULL. */
static const char *line_take(EventLog *log, JsonDocument *document, const char *line, size_t length)
{
    if (json_parse(document, line, length) < 0)
        return document->fault;
    if (!json_object_get(document->root, "action") || !json_object_get(document->root, "message"))
        return "it has no action or no message";
    if (event_log_wants(log, document->root) && event_log_add(log, line) < 0)
        return strerror(ENOMEM);
    if (log->n_records / 2 > log->n_max)
        event_log_trim(log);
    return NULL;
}

int event_log_read_file(EventLog *log, const char *path, Text *cause)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    _cleanup_fclose_ FILE *file = fopen(path, "re");
    char line[RECORD_LINE_MAX];

    for (size_t number = 1; file && fgets(line, sizeof(line), file); number++) {
        size_t length = strlen(line);
        bool whole = length > 0 && line[length - 1] == '\n';
        /* The last line may be only partly written yet. */
        if (!whole && feof(file) && line[0] == '{')
            break;

        const char *fault = whole ? line_take(log, &document, line, length) : "it is too long, or not text";
        if (fault) {
            text_addf(cause, "%s:%zu: not a record of 'memgov run --events': %s", path, number, fault);
            return -EINVAL;
        }
    }
    if (!file || ferror(file)) {
        int r = -errno;
        text_addf(cause, "cannot read %s: %s", path, strerror(-r));
        return r;
    }
    event_log_trim(log);
    return 0;
}

/* A power cut can damage lines of the daemon's files, so those are skipped. */
static int daemon_file_read(EventLog *log, const char *path, const char *suffix, Text *cause)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    Text whole = TEXT_FIXED(PATH_MAX + sizeof(EVENTS_FILE_OLD));
    text_addf(&whole, "%s%s", path, suffix);
    _cleanup_fclose_ FILE *file = fopen(whole.data, "re");
    char line[RECORD_LINE_MAX];

    while (file && fgets(line, sizeof(line), file))
        line_take(log, &document, line, strlen(line));
    if (file ? !ferror(file) : errno == ENOENT)
        return file != NULL;

    int r = -errno;
    text_addf(cause, "cannot read %s: %s%s", whole.data, strerror(-r), r == -EACCES ? "; be root" : "");
    return r;
}

int event_log_read_daemon_files(EventLog *log, Text *cause)
{
    _cleanup_(text_done) Text faults = { 0 };
    _cleanup_(host_config_done) HostConfig config = { 0 };
    if (host_config_load(HOST_CONFIG_FILE, &config, &faults) < 0)
        config = host_config_defaults;

    const char *path = host_config_events_file(&config);
    int older = path ? daemon_file_read(log, path, EVENTS_FILE_OLD, cause) : 0;
    int newer = path && older >= 0 ? daemon_file_read(log, path, "", cause) : older;
    event_log_trim(log);
    return newer < 0 ? newer : older + newer;
}
