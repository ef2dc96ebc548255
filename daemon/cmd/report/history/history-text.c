#include "cmd/report/history/history-text.h"

#include <fcntl.h>
#include <unistd.h>

#include "control/socket.h"
#include "linux/file.h"
#include "linux/log.h"

#define FILE_MAX GIB(1)
#define WORKLOAD_PREFIX "{\"workload\":\""

void history_text_done(HistoryText *history)
{
    ARRAY_FOREACH(part, history->parts, history->n_parts)
        text_done(&part->text);
    free(history->parts);
}

/* A daemon that is stopped has written everything. */
static HistoryTail tail_ask(Reply *reply)
{
    Text cause = TEXT_FIXED(512);
    int r = socket_ask(CONTROL_SOCKET, &(Request){ .verb = VERB_HISTORY }, reply, &cause);
    if (r < 0 && r != -ECONNREFUSED)
        log_error("up to an hour of the history is missing: %s", cause.data);

    const json_t *root = r < 0 ? NULL : reply->document.root;
    const char *data = root ? json_string_or(root, "lines", NULL) : NULL;
    if (!data)
        return (HistoryTail){ 0 };
    return (HistoryTail){ json_unsigned_or(root, "file", 0), json_unsigned_or(root, "offset", 0), data,
                          strlen(data) };
}

/* A power cut leaves half a line, or zeroes where data was to be. Lines after a hole cannot be trusted. */
static void text_cut_torn(Text *text)
{
    const char *newline =
        text->length > 0 ? memrchr(text->data, '\n', strnlen(text->data, text->length)) : NULL;
    text->length = newline ? (size_t)(newline - text->data) + 1 : 0;
}

/* Returns why the part cannot be read, or NULL. */
static const char *part_check(const HistoryPart *part)
{
    _cleanup_(json_document_done) JsonDocument header = { 0 };
    if (json_parse(&header, part->text.data, strcspn(part->text.data, "\n")) < 0 ||
        !streq(json_string_or(header.root, "format", ""), HISTORY_FORMAT))
        return "its first line is damaged";
    return json_unsigned_or(header.root, "version", 0) > HISTORY_VERSION ? "a newer memgov wrote it" : NULL;
}

/* `tail` is NULL unless it continues this file. */
static int part_add(HistoryText *history, int dir_fd, const HistoryFile *file, const HistoryTail *tail)
{
    HistoryPart *part = &history->parts[history->n_parts++];
    Text *text = &part->text;
    part->name = history_file_name(file);

    int r = tail && tail->offset == 0 ? 0 : file_read_all(dir_fd, part->name.text, FILE_MAX, text);
    if (r < 0 && r != -ENOENT)
        return r;
    if (tail && text->length >= tail->offset) {
        text->length = (size_t)tail->offset;
        text_add_bytes(text, tail->data, tail->length);
    }
    if (text->cut)
        return -ENOMEM;

    text_cut_torn(text);
    const char *fault = text->length > 0 ? part_check(part) : NULL;
    if (fault) {
        log_error("%s/%s is left out: %s", history->directory, part->name.text, fault);
        text->length = 0;
    }
    return 0;
}

int history_text_load(HistoryText *history, const char *directory, uint64_t since_usec)
{
    history->directory = directory ?: HISTORY_DIRECTORY;
    _cleanup_close_ int dir_fd = open(history->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0 && errno != ENOENT)
        return -errno;
    if (!directory && geteuid() != 0 && dir_fd < 0 && access(CONTROL_SOCKET, F_OK) == 0)
        return -EACCES;

    /* Ask first: whatever the daemon writes after its answer is in that answer too. */
    _cleanup_(reply_done) Reply reply = { 0 };
    HistoryTail tail = directory ? (HistoryTail){ 0 } : tail_ask(&reply);
    if (dir_fd < 0)
        dir_fd = open(history->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    _cleanup_free_ HistoryFile *files = NULL;
    size_t n = 0;
    int r = dir_fd < 0 ? 0 : history_files_list(dir_fd, &files, &n);
    history->parts = r < 0 ? NULL : calloc(n + 1, sizeof(HistoryPart));
    if (!history->parts)
        return r < 0 ? r : -ENOMEM;

    ARRAY_FOREACH(file, files, n) {
        if (tail.data && file->id == tail.file_id)
            return part_add(history, dir_fd, file, &tail);
        if (history->n_parts == 0 && file->modified_usec < since_usec)
            history->n_skipped++;
        else if ((r = part_add(history, dir_fd, file, NULL)) < 0)
            return r;
    }
    return tail.data && tail.offset == 0
               ? part_add(history, dir_fd, &(HistoryFile){ .id = tail.file_id }, &tail)
               : 0;
}

bool history_line_next(HistoryLine *line)
{
    const Text *text = &line->part->text;
    if (text->length == 0)
        return false;

    const char *end = text->data + text->length;
    for (const char *at = line->data ? line->data + line->length : text->data; at < end; at += line->length) {
        line->data = at;
        line->length = (size_t)((const char *)memchr(at, '\n', (size_t)(end - at)) - at) + 1;
        line->number++;

        /* A workload's name needs no escapes, so other workloads' lines are skipped without being parsed. */
        const char *name = startswith(at, WORKLOAD_PREFIX);
        if (name)
            string_copy(line->workload, MIN(sizeof(line->workload), strcspn(name, "\"\n") + 1), name);
        else if (*line->workload)
            return true;
    }
    return false;
}
