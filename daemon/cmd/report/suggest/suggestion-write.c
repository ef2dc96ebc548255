#include "cmd/report/suggest/suggestion-write.h"

#include <inttypes.h>

#include "base/json.h"
#include "cmd/report/report-words.h"
#include "core/governor.h"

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

/* workers.high frees no memory unless workers can be recycled. A history does not say how, but for a preset.
 */
static bool suggests_high(const Suggestion *suggestion, const Profile *profile, const Policy *base)
{
    return suggestion->high > 0 &&
           (base->recycle.method != RECYCLE_NONE || (profile->is_history && !base->workload.preset));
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

static void add_history_caveats(Text *out, const Suggestion *suggestion, const Profile *profile)
{
    const Leaker *leaker = suggestion->leaker;

    if (leaker)
        add_comment(out, "%s leaks: it grew by %s, from %s to %s.", leaker->name,
                    format_rate((int64_t)leaker->growth).text, format_mebibytes(leaker->base).text,
                    format_mebibytes(leaker->peak).text);
    else if (profile->n_leakers > 0)
        add_comment(out, "%s leaked, but not lately. A shorter --since leaves that time out.",
                    profile->leakers[0].name);
    else
        add_comment(out, "No leak was found.");
    if (leaker && leaker->is_leader)
        add_comment(out,
                    "It is the leader, so no budget will last: recycling workers does not free that memory.");

    if (suggestion->too_little)
        add_comment(
            out, "That is too little to go by, so these limits are a generous guess. Ask again after a day.");
    else if (profile->recorded_usec < SUGGESTION_HISTORY_GOOD_USEC)
        add_comment(out, "The load of a whole week has not been seen yet, so these limits leave extra room.");
    if (suggestion->held_down && !leaker)
        add_comment(out, "memgov used remedies; without them, the peak would have been higher.");
    if (profile->is_part)
        add_comment(out, "These limits are for this unit alone, in a policy of its own.");
}

static void add_history_budget(Text *out, const Suggestion *suggestion, const Profile *profile)
{
    ShortText peak = format_mebibytes(MAX(profile->peak, profile->peak_used));

    if (suggestion->sound_worker > 0)
        add_comment(
            out,
            "The peak of %s includes the leak. This is enough for workers that are recycled at workers.high.",
            peak.text);
    else if (suggestion->ran_out)
        add_comment(out, "A guess: it ran out of memory at %s, so its need is unknown.", peak.text);
    else if (suggestion->too_little)
        add_comment(out, "The peak so far, %s, with room for load that has not been seen.", peak.text);
    else
        add_comment(out, "The peak was %s, and that of a usual day %s. Remedies start at %s of the budget.",
                    peak.text, format_mebibytes(suggestion->usual_peak).text,
                    format_share(THRESHOLD_ACTION).text);
    add_size(out, "budget", suggestion->budget);
}

static void write_for_history(Text *out, const Suggestion *suggestion, const Profile *profile,
                              const Policy *base)
{
    add_comment(out, "Suggested by memgov for %s, from %s of history.", profile->facts.command,
                format_time(profile->recorded_usec).text);
    add_history_caveats(out, suggestion, profile);
    text_add(out, "\n[workload]\n");
    add_history_budget(out, suggestion, profile);
    if (!suggests_high(suggestion, profile, base))
        return;

    text_add(out, "\n[workers]\n");
    if (suggestion->sound_worker > 0)
        add_comment(out, "Without the leak, a worker weighs up to %s.",
                    format_mebibytes(suggestion->sound_worker).text);
    else
        add_comment(out, "The heaviest worker reached %s.", format_mebibytes(profile->heaviest_worker).text);
    if (!base->workload.preset)
        add_comment(out, "Workers above this are recycled only if the policy has a recycle.method.");
    add_size(out, "high", suggestion->high);
}

void suggestion_write_policy(Text *out, const Suggestion *suggestion, const Profile *profile,
                             const Policy *base)
{
    if (profile->is_history) {
        write_for_history(out, suggestion, profile, base);
        return;
    }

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

    if (suggests_high(suggestion, profile, base)) {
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
    json_add_unsigned(out, "high", suggests_high(suggestion, profile, base) ? suggestion->high : UNLIMITED);
    json_add_unsigned(out, "peak", profile->peak);
    json_add_bool(out, "ran_out", suggestion->ran_out);
    if (profile->is_history) {
        json_add_seconds(out, "recorded_seconds", profile->recorded_usec);
        json_add_bool(out, "too_little", suggestion->too_little);
        json_add_string(out, "leaker", suggestion->leaker ? suggestion->leaker->name : NULL);
    }
    json_add_string(out, "policy", text_string(&policy));
    json_object_end(out);
    text_add(out, "\n");
    out->cut = out->cut || policy.cut;
}
