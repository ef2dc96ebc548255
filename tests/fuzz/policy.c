/* Any bytes as a policy, a preset, a setting and memgov.conf. What is accepted must survive being written. */
#include "policy/policy.h"

#include <assert.h>

#include "base/json-get.h"
#include "base/json.h"

static Document document_of(const void *bytes, size_t n)
{
    Document document = { .path = strdup("fuzz.ini") };
    text_add_bytes(&document.contents, bytes, n);
    return document;
}

static int preset_read(const char *name, _unused_ PolicyUse use, Document *ret, _unused_ Text *cause)
{
    const char *text = streq(name, "loop")
                           ? "[workload]\npreset=loop"
                           : "[match]\nunits=a@*\n[workers]\nmax=1G\nprotect=x\n[environment]\nA=1";
    *ret = document_of(text, strlen(text));
    return 0;
}

static void errors_check(int result, const Text *error)
{
    assert((result < 0) == (error->length > 0));
    for (const char *p = text_string(error); *p;) {
        uint32_t character;
        size_t n = utf8_decode(p, &character);
        assert(n > 0 && (character == '\n' || character_is_printable(character)));
        p += n;
    }
}

static Text json_of(const Policy *policy)
{
    Text json = { 0 };
    json_object_begin(&json, NULL);
    policy_write_json(policy, &json);
    json_object_end(&json);

    _cleanup_(json_document_done) JsonDocument parsed = { 0 };
    int r = json_parse(&parsed, json.data, json.length);
    assert(r == 0);
    return json;
}

static void policy_try(Document *document, char *const *settings)
{
    _cleanup_(policy_freep) Policy *policy = NULL, *again = NULL;
    _cleanup_(text_done) Text error = { 0 };
    PolicyInput input = {
        .name = "fuzz", .document = document, .settings = settings, .preset_read = preset_read
    };
    errors_check(policy_parse(&input, &policy, &error), &error);
    if (!policy)
        return;

    _cleanup_(document_done) Document written = document_of("", 0);
    policy_write(policy, NULL, &written.contents);
    input.document = &written;
    input.settings = NULL;
    if (policy_parse(&input, &again, &error) < 0) {
        /* Quoting can push a line past its limit. */
        assert(strstr(text_string(&error), "longer than the limit"));
        return;
    }

    _cleanup_(text_done) Text before = json_of(policy), after = json_of(again);
    assert(streq(before.data, after.data));
    assert(policy_matches_overlap(policy, again) == policy_has_match(policy));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_(document_done) Document policy = document_of(bytes, n), config = document_of(bytes, n);
    policy_try(NULL, (char *[]){ policy.contents.data, NULL });
    policy_try(&policy, NULL);

    _cleanup_(host_config_done) HostConfig host = { 0 };
    _cleanup_(text_done) Text error = { 0 };
    errors_check(host_config_parse(&config, (DropIns){ 0 }, &host, &error), &error);
    return 0;
}
