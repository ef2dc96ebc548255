/* Any bytes as JSON. Each value that is accepted must survive the writer. */
#include "base/json.h"

#include <assert.h>

#include "base/json-read.h"

static void value_try(const Json *value)
{
    const char *string = json_string_or(value, NULL, value->key ? value->key : "");
    uint64_t count = json_unsigned_or(value, NULL, 0), usec = json_seconds_or(value, NULL, 0);
    int64_t integer = json_signed_or(value, NULL, 0);
    unsigned share = 0, share_again = 1;
    json_get_percent(value, NULL, &share);

    _cleanup_(text_done) Text out = { 0 };
    json_object_begin(&out, NULL);
    json_add_string(&out, "string", string);
    json_add_unsigned(&out, "count", count);
    json_add_seconds(&out, "time", usec);
    json_add_signed(&out, "integer", integer);
    json_add_percent(&out, "share", share);
    json_object_end(&out);

    _cleanup_(json_document_done) JsonDocument again = { 0 };
    int r = json_parse(&again, out.data, out.length);
    assert(r == 0);
    assert(streq(json_string_or(again.root, "string", "?"), string));
    assert(json_unsigned_or(again.root, "count", 1) == count);
    assert(json_seconds_or(again.root, "time", 1) == usec);
    assert(json_signed_or(again.root, "integer", 1) == integer);
    assert(json_get_percent(again.root, "share", &share_again) == 0 && share_again == share);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    if (json_parse(&document, (const char *)bytes, n) < 0) {
        assert(document.fault && !document.root);
        return 0;
    }

    const Json *pending[JSON_DEPTH_MAX + 2] = { document.root };
    for (size_t n_pending = 1; n_pending > 0;) {
        const Json *value = pending[--n_pending];
        value_try(value);
        if (value->next)
            pending[n_pending++] = value->next;
        if (value->first)
            pending[n_pending++] = value->first;
    }
    return 0;
}
