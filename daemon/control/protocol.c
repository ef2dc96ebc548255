#include "control/protocol.h"

#include <limits.h>

#include "base/json-get.h"
#include "base/json.h"

static const char *const verbs[N_VERBS] = {
    [VERB_STATUS] = "status", [VERB_RECYCLE] = "recycle", [VERB_PAUSE] = "pause",
    [VERB_RESUME] = "resume", [VERB_HISTORY] = "history",
};

void request_write(const Request *request, Text *out)
{
    json_object_begin(out, NULL);
    json_add_unsigned(out, "version", CONTROL_VERSION);
    json_add_string(out, "verb", verbs[request->verb]);
    json_add_string(out, "target", request->target);
    json_add_bool(out, "all", request->all);
    json_add_unsigned(out, "workers", request->n_workers);
    json_object_end(out);
    text_add(out, "\n");
}

/* Returns what is wrong with the request, or NULL. */
static const char *request_read(const json_t *root, Request *request)
{
    if (json_unsigned_or(root, "version", 0) != CONTROL_VERSION)
        return "the request is of another version; restart memgov.service if it was upgraded";

    const char *verb = json_string_or(root, "verb", "");
    while (request->verb < N_VERBS && !streq(verbs[request->verb], verb))
        request->verb++;
    if (request->verb == N_VERBS)
        return "'verb' must be status, recycle, pause or resume";

    const char *target = json_object_get(root, "target") ? json_string_or(root, "target", NULL) : "";
    const json_t *all = json_object_get(root, "all"), *workers = json_object_get(root, "workers");
    if (!target || strlen(target) > TARGET_MAX)
        return "'target' must be a string of at most 255 bytes";
    if (all && !json_is_boolean(all))
        return "'all' must be true or false";
    if (workers && json_get_unsigned(workers, NULL, &request->n_workers) < 0)
        return "'workers' must be a count, or null";
    request->all = json_is_true(all);
    string_copy(request->target, sizeof(request->target), target);
    return NULL;
}

int request_parse(const char *text, size_t length, Request *ret, Text *cause)
{
    if (length >= REQUEST_MAX) {
        text_addf(cause, "a request must be shorter than %d bytes", REQUEST_MAX);
        return -EINVAL;
    }

    _cleanup_(json_document_done) JsonDocument document = { 0 };
    Request request = { .n_workers = UNLIMITED };
    int r = json_parse(&document, text, length);
    if (r == -EINVAL)
        text_addf(cause, "the request is not JSON: %s at column %zu", document.fault, document.column);
    if (r < 0)
        return r;

    const char *fault = request_read(document.root, &request);
    if (fault) {
        text_add(cause, fault);
        return -EINVAL;
    }
    *ret = request;
    return 0;
}

void reply_begin(Text *out)
{
    json_object_begin(out, NULL);
    json_add_unsigned(out, "version", CONTROL_VERSION);
}

void reply_end(Text *out)
{
    json_object_end(out);
    text_add(out, "\n");
}

void reply_refuse(Text *out, const char *cause)
{
    text_clear(out);
    reply_begin(out);
    json_add_string(out, "error", cause);
    reply_end(out);
}

int target_pid(const char *target)
{
    uint64_t pid;
    return count_parse(target, &pid) == 0 && pid <= INT_MAX ? (int)pid : 0;
}

bool target_is_unit(const char *target, const char *unit)
{
    const char *rest = unit ? startswith(unit, target) : NULL;
    return rest && (streq(rest, "") || streq(rest, ".service"));
}
