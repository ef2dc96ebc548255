/* Any bytes as a request, as the reply to one, and as a record of `why`. What is shown must be plain text. */
#include "control/protocol.h"

#include <assert.h>

#include "base/json.h"
#include "cmd/ctl/status-page.h"
#include "cmd/ctl/why/event-log.h"

static void json_assert(const Text *text)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    int r = json_parse(&document, text->data, text->length);
    assert(r == 0);
}

static void request_try(const char *text, size_t n)
{
    _cleanup_(text_done) Text cause = { 0 }, out = { 0 };
    Request request, again;
    if (request_parse(text, n, &request, &cause) < 0) {
        assert(cause.length > 0);
        reply_refuse(&out, cause.data);
        json_assert(&out);
        return;
    }

    request_write(&request, &out);
    int r = request_parse(out.data, out.length, &again, &cause);
    assert(r == 0 && request.verb < N_VERBS && again.verb == request.verb);
    assert(streq(again.target, request.target) && again.all == request.all);
    assert(again.n_workers == request.n_workers && target_pid(request.target) >= 0);
}

static void status_try(const json_t *reply, TextLayout *layout)
{
    _cleanup_(status_done) Status status = { 0 };
    status_read(reply, &status);
    ARRAY_FOREACH(workload, status.workloads, status.n_workloads) {
        _cleanup_(table_done) Table table = worker_table();
        workload_status_show(workload, status.time_usec, layout);
        ARRAY_FOREACH(worker, workload->workers, workload->n_listed) {
            worker_status_show(worker, workload->name, layout);
            worker_table_add(&table, worker, workload->name, NULL);
        }
        table_show(&table, layout);
    }
}

static void event_log_try(const json_t *record, const char *line, TextLayout *layout)
{
    _cleanup_(event_log_done) EventLog log = { .target = json_string_or(record, "target", "") };
    _cleanup_(text_done) Text out = { 0 };
    if (event_log_wants(&log, record))
        event_log_add(&log, line);
    event_log_show(&log, layout);

    _cleanup_free_ char *field = strdup(json_string_or(record, "field", ""));
    json_object_begin(&out, NULL);
    journal_field_to_json(field, &out);
    json_object_end(&out);
    json_assert(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    request_try((const char *)bytes, n);
    if (json_parse(&document, (const char *)bytes, n) < 0)
        return 0;

    _cleanup_(layout_done) TextLayout layout = { .width = 1 + n % 120 };
    _cleanup_free_ char *record = strndup((const char *)bytes, n);
    status_try(document.root, &layout);
    event_log_try(document.root, record, &layout);

    assert(!layout.failed);
    ARRAY_FOREACH(line, layout.lines, layout.n_lines) {
        _cleanup_(text_done) Text plain = { 0 };
        text_add_plain(&plain, line->text);
        assert(streq(text_string(&plain), line->text) && text_width(line->text) <= layout.width);
    }
    return 0;
}
