/* Any bytes as a recording. One that opens must give valid JSON, harmless text and a harmless page. */
#include <assert.h>

#include "cmd/report/recording/recording-read.h"
#include "cmd/report/report.h"
#include "cmd/report/suggest/suggestion-write.h"

static Profile *profile_parse(const char *data, size_t n)
{
    _cleanup_(profile_freep) Profile *profile = profile_new();
    _cleanup_(recording_reader_done) RecordingReader reader = { .profile = profile };

    /* Half of the inputs are read as one workload's part of a history. */
    profile->is_history = n % 2 == 1;
    reader.join.selection.now_usec = NEVER;

    if (recording_reader_feed(&reader, data, n / 2) >= 0 &&
        recording_reader_feed(&reader, data + n / 2, n - n / 2) >= 0 && recording_reader_finish(&reader) >= 0)
        return TAKE_PTR(profile);
    assert(*reader.error);
    return NULL;
}

static void assert_printable(Text *out)
{
    for (const char *p = out->data; *p;) {
        uint32_t character;
        size_t n = utf8_decode(p, &character);
        assert(n > 0 && (character == '\n' || character_is_printable(character)));
        p += n;
    }
    text_clear(out);
}

static void assert_json(Text *out)
{
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    int r = json_parse(&document, out->data, out->length);
    assert(r == 0);
    text_clear(out);
}

/* Every name is made to hold a tag, so that the fuzzer need not invent one. */
static void profile_poison(Profile *profile)
{
    static const char tag[] = "<x>";

    memcpy(profile->facts.command, tag, sizeof(tag));
    memcpy(profile->facts.backend, tag, sizeof(tag));
    for (size_t i = 0; i < profile->n_programs; i++)
        memcpy(profile->programs[i]->name, tag, sizeof(tag));
    for (size_t i = 0; i < profile->n_leakers; i++)
        memcpy(profile->leakers[i].name, tag, sizeof(tag));
    for (size_t i = 0; i < profile->n_events; i++) {
        memcpy(profile->events[i].name, tag, sizeof(tag));
        memcpy(profile->events[i].reason, tag, sizeof(tag));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_(profile_freep) Profile *profile = profile_parse((const char *)bytes, n);
    if (!profile)
        return 0;

    _cleanup_(profile_freep) Profile *baseline = profile_parse((const char *)bytes, n / 2);
    Comparison comparison = comparison_make(profile, baseline ? &baseline : &profile, 1,
                                            (Tolerance){ .share = PERCENT(10) }, UNLIMITED);
    Suggestion suggestion = suggestion_make(profile);
    assert((suggestion.budget > profile->peak || suggestion.leaker) && suggestion.high <= suggestion.budget);

    _cleanup_(text_done) Text out = { 0 };
    report_text(&out, profile, &comparison);
    suggestion_write_policy(&out, &suggestion, profile, &policy_defaults);
    assert_printable(&out);
    report_json(&out, profile, &comparison);
    assert_json(&out);
    suggestion_write_json(&out, &suggestion, profile, &policy_defaults);
    assert_json(&out);

    profile_poison(profile);
    report_html(&out, profile, &comparison);
    assert(!strstr(out.data, "<x>"));
    assert_printable(&out);
    return 0;
}
