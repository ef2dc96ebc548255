#include "cmd/report/suggest/suggestion-write.h"

#include <inttypes.h>

#include "base/json.h"
#include "cmd/report/report-words.h"

/* Escapes newlines, so that a name cannot end the comment. */
_printf_(2, 3) static void add_comment(Text *out, const char *format, ...)
{
    Text comment = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    va_list arguments;

    va_start(arguments, format);
    text_addv(&comment, format, arguments);
    va_end(arguments);

    text_add(out, "# ");
    text_add_plain(out, text_string(&comment));
    text_add(out, "\n");
}

static void add_size(Text *out, const char *key, uint64_t bytes)
{
    bool whole = bytes % GIB(1) == 0;
    text_addf(out, "%s = %" PRIu64 "%s\n", key, bytes / (whole ? GIB(1) : MIB(1)), whole ? "G" : "M");
}

/* workers.high frees no memory unless workers can be recycled. */
static bool suggests_high(const Suggestion *suggestion, const Policy *base)
{
    return suggestion->high > 0 && base->recycle.method != RECYCLE_NONE;
}

static void add_caveats(Text *out, const Suggestion *suggestion, const Profile *profile)
{
    int64_t growth;

    if (!profile->complete)
        add_comment(out, "The recording is cut short, so the true peak may be higher.");
    else if (profile->status != 0)
        add_comment(out, "The command ended with status %d, so it may not have reached its peak.",
                    profile->status);
    if (suggestion->held_down)
        add_comment(out, "memgov used remedies in that run; without them, the peak would have been higher.");
    if (suggestion->rising && program_growth(suggestion->rising, &growth))
        add_comment(out, "%s was still growing by %s, so a longer run will need more.",
                    suggestion->rising->name, format_rate(growth).text);
}

void suggestion_write_policy(Text *out, const Suggestion *suggestion, const Profile *profile,
                             const Policy *base)
{
    add_comment(out, "Suggested by memgov from a run of %s that peaked at %s in %s.", profile->facts.command,
                format_mebibytes(profile->peak).text, format_time(profile->last.usec).text);
    add_caveats(out, suggestion, profile);

    text_add(out, "\n[workload]\n");
    if (base->workload.preset)
        text_addf(out, "preset = %s\n", base->workload.preset);
    if (suggestion->ran_out)
        add_comment(out,
                    "A guess: the run was out of memory, so its need is unknown. Record it again with this.");
    else
        add_comment(out, "The peak, with room for noise between runs and for the programs' own code.");
    add_size(out, "budget", suggestion->budget);

    if (suggests_high(suggestion, base)) {
        text_add(out, "\n[workers]\n");
        add_comment(out, "The heaviest worker reached %s.", format_mebibytes(profile->heaviest_worker).text);
        add_size(out, "high", suggestion->high);
    }
}

void suggestion_write_json(Text *out, const Suggestion *suggestion, const Profile *profile,
                           const Policy *base)
{
    _cleanup_(text_done) Text policy = { 0 };
    suggestion_write_policy(&policy, suggestion, profile, base);

    json_object_begin(out, NULL);
    json_add_string(out, "preset", base->workload.preset);
    json_add_unsigned(out, "budget", suggestion->budget);
    json_add_unsigned(out, "high", suggests_high(suggestion, base) ? suggestion->high : UNLIMITED);
    json_add_unsigned(out, "peak", profile->peak);
    json_add_bool(out, "ran_out", suggestion->ran_out);
    json_add_string(out, "policy", text_string(&policy));
    json_object_end(out);
    text_add(out, "\n");
    out->cut = out->cut || policy.cut;
}
