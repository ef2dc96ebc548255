/* Any bytes as JSON. Each value at the top two levels must survive the writer. */
#include "base/json.h"

#include <assert.h>

#include "base/json-get.h"

static void value_try(const json_t *value)
{
    const char *string = json_string_or(value, NULL, "");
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

    const json_t *item;
    const char *key;
    value_try(document.root);
    for (size_t i = 0; (item = json_array_get(document.root, i)); i++)
        value_try(item);
    json_object_foreach((json_t *)document.root, key, item) value_try(item);
    return 0;
}
