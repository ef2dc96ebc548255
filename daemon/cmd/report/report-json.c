/* The report on a recorded run as JSON. */
#include "base/json.h"
#include "cmd/report/report-words.h"
#include "cmd/report/report.h"

static void add_program(Text *out, const Profile *profile, const Program *program)
{
    int64_t growth;

    json_object_begin(out, NULL);
    json_add_string(out, "name", program->name);
    json_add_unsigned(out, "at_peak", program->at_peak);
    json_add_percent(out, "share", profile_share(profile, program->at_peak));
    json_add_unsigned(out, "peak", program->peak);
    json_add_unsigned(out, "largest", program->largest);
    json_add_unsigned(out, "at_once", program->n_max);
    json_add_unsigned(out, "started", profile->is_history ? UNLIMITED : program->n_started);
    if (program_growth(program, &growth))
        json_add_signed(out, "growth_per_minute", growth);
    else
        json_add_string(out, "growth_per_minute", NULL);
    json_object_end(out);
}

static void add_process(Text *out, const ProcessPeak *process)
{
    json_object_begin(out, NULL);
    json_add_string(out, "name", process->program->name);
    json_add_string(out, "subject", *process->subject ? process->subject : NULL);
    json_add_unsigned(out, "peak", process->peak);
    json_add_seconds(out, "seconds", process->usec);
    json_object_end(out);
}

static void add_event(Text *out, const ProfileEvent *event)
{
    json_object_begin(out, NULL);
    json_add_seconds(out, "seconds", event->usec);
    json_add_string(out, "action", action_code(event->action));
    json_add_string(out, "reason", event->reason);
    if (event->pid > 0)
        json_add_signed(out, "pid", event->pid);
    if (*event->name)
        json_add_string(out, "name", event->name);
    if (event->bytes > 0)
        json_add_unsigned(out, "bytes", event->bytes);
    if (event->limit > 0)
        json_add_unsigned(out, "limit", event->limit);
    if (event->dry_run)
        json_add_bool(out, "dry_run", true);
    json_object_end(out);
}

static void add_change(Text *out, const char *key, Change change)
{
    json_object_begin(out, key);
    json_add_unsigned(out, "before", change.before);
    json_add_unsigned(out, "after", change.after);
    json_object_end(out);
}

static void add_comparison(Text *out, const Comparison *comparison)
{
    static const char *const outcomes[] = {
        [GATE_PASSED] = "passed",
        [GATE_GREW] = "grew",
        [GATE_UNKNOWN] = "unknown",
    };
    static const char *const bases[] = {
        [BASIS_PEAK] = "peak", [BASIS_CHANCE] = "chance", [BASIS_JOBS] = "jobs"
    };

    json_object_begin(out, "comparison");
    json_add_string(out, "outcome", outcomes[comparison->outcome]);
    json_add_unsigned(out, "max", comparison->max);
    json_add_string(out, "basis", bases[comparison->basis]);
    json_add_percent(out, "tolerance", comparison->tolerance.share);
    json_add_unsigned(out, "tolerance_bytes", comparison->tolerance.bytes);
    add_change(out, "heaviest", comparison->heaviest);
    add_change(out, "peak", comparison->peak);
    json_add_unsigned(out, "baselines", comparison->n_baselines);
    json_add_unsigned(out, "lowest_baseline", comparison->lowest);
    json_add_unsigned(out, "highest_baseline", comparison->highest);
    json_add_bool(out, "status_differs", comparison->status_differs);
    json_array_begin(out, "grew");
    for (size_t i = 0; i < comparison->n_grown; i++) {
        const GrownProgram *grown = &comparison->grown[i];
        json_object_begin(out, NULL);
        json_add_string(out, "name", grown->name);
        add_change(out, comparison->overlap ? "at_peak" : "peak",
                   comparison->overlap ? grown->bytes : grown->peak);
        add_change(out, "at_once", grown->count);
        add_change(out, "largest", grown->largest);
        json_object_end(out);
    }
    json_array_end(out);
    json_object_end(out);
}

static void add_counts(Text *out, const char *key, const uint64_t counts[static N_ACTIONS])
{
    json_object_begin(out, key);
    for (Action action = 0; action < N_ACTIONS; action++)
        if (counts[action] > 0)
            json_add_unsigned(out, action_code(action), counts[action]);
    json_object_end(out);
}

static void add_history(Text *out, const Profile *profile)
{
    json_add_seconds(out, "recorded_seconds", profile->recorded_usec);
    add_counts(out, "dry_run_actions", profile->n_dry_actions);
    json_array_begin(out, "leaks");
    ARRAY_FOREACH(leaker, profile->leakers, profile->n_leakers) {
        json_object_begin(out, NULL);
        json_add_string(out, "name", leaker->name);
        json_add_bool(out, "leader", leaker->is_leader);
        json_add_unsigned(out, "growth_per_minute", leaker->growth);
        json_add_unsigned(out, "from", leaker->base);
        json_add_unsigned(out, "peak", leaker->peak);
        json_add_seconds(out, "last_seconds", leaker->last_usec);
        json_object_end(out);
    }
    json_array_end(out);
}

/* [SECONDS, WEIGHT] wherever the weight changes. */
static void add_timeline(Text *out, const Profile *profile)
{
    json_array_begin(out, "timeline");
    for (size_t i = 0; i < profile->n_columns; i++)
        if (i == 0 || profile->columns[i].weight != profile->columns[i - 1].weight) {
            json_array_begin(out, NULL);
            json_add_seconds(out, NULL, i * profile->column_usec);
            json_add_unsigned(out, NULL, profile->columns[i].weight);
            json_array_end(out);
        }
    json_array_end(out);
}

static void add_summary(Text *out, const Profile *profile)
{
    json_add_string(out, "command", profile->facts.command);
    json_add_string(out, "backend", profile->facts.backend);
    json_add_bool(out, "dry_run", profile->facts.observing);
    json_add_seconds(out, "time", profile->facts.wall_clock_usec);
    json_add_bool(out, "complete", profile->complete);
    json_add_unsigned(out, "status", profile->complete ? (uint64_t)profile->status : UNLIMITED);
    json_add_seconds(out, "seconds", profile->last.usec);
    json_add_seconds(out, "stall_seconds", profile->last.stall_usec);
    json_add_unsigned(out, "budget", profile->last.budget);
    json_add_unsigned(out, "peak", profile->peak);
    json_add_seconds(out, "peak_seconds", profile->peak_usec);
    json_add_unsigned(out, "peak_used", profile->peak_used);
    json_add_unsigned(out, "unattributed", profile_unattributed(profile));
    add_counts(out, "actions", profile->n_actions);
    if (profile->is_history)
        add_history(out, profile);
}

void report_json(Text *out, const Profile *profile, const Comparison *comparison)
{
    json_object_begin(out, NULL);
    add_summary(out, profile);
    if (profile->is_history)
        add_timeline(out, profile);

    json_array_begin(out, "programs");
    for (size_t i = 0; i < profile->n_programs; i++)
        add_program(out, profile, profile->programs[i]);
    json_array_end(out);

    json_array_begin(out, "heaviest");
    ARRAY_FOREACH(process, profile->heaviest, MIN(profile->n_heaviest, JOBS_SHOWN))
        add_process(out, process);
    json_array_end(out);

    json_array_begin(out, "events");
    for (size_t i = 0; i < profile->n_events; i++)
        add_event(out, &profile->events[i]);
    json_array_end(out);

    if (comparison)
        add_comparison(out, comparison);
    json_object_end(out);
    text_add(out, "\n");
}

void digest_json(Text *out, const Digest *digest)
{
    json_object_begin(out, NULL);
    json_array_begin(out, "workloads");
    ARRAY_FOREACH(profile, digest->profiles, digest->n) {
        json_object_begin(out, NULL);
        json_add_string(out, "name", (*profile)->facts.command);
        add_summary(out, *profile);
        json_object_end(out);
    }
    json_array_end(out);
    json_object_end(out);
    text_add(out, "\n");
}
