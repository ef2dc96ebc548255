/* The report on a recorded run as plain text. */
#include <inttypes.h>

#include "cmd/report/report-words.h"
#include "cmd/report/report.h"

#define NAME_WIDTH_MAX 40

static const int cell_widths[PROGRAM_CELLS] = { 10, 6, 10, 10, 8, 8, 12 };

static void add_line(Text *out, const char *indent, Text *sentence)
{
    text_add(out, indent);
    text_add_plain(out, text_string(sentence));
    text_add(out, "\n");
    text_clear(sentence);
}

/* The number of characters in the string once it is escaped. */
static int plain_width(const char *string)
{
    Text plain = TEXT_FIXED(4 * PROGRAM_NAME_SIZE);
    int width = 0;

    text_add_plain(&plain, string);
    for (size_t i = 0; i < plain.length; i++)
        width += (plain.data[i] & 0xc0) != 0x80;
    return width;
}

static void add_row(Text *out, const char *name, int name_width, const ProgramRow *row)
{
    text_add_plain(out, name);
    text_addf(out, "%*s", MAX(0, name_width - plain_width(name)), "");
    for (size_t i = 0; i < PROGRAM_CELLS && *row->cells[i].text; i++)
        text_addf(out, " %*s", cell_widths[i], row->cells[i].text);
    text_add(out, "\n");
}

static void add_programs(Text *out, const Profile *profile)
{
    size_t n = MIN(profile->n_programs, PROGRAMS_SHOWN);
    int width = (int)strlen(UNATTRIBUTED_NAME);
    ProgramRow row;

    for (size_t i = 0; i < n; i++)
        width = CLAMP(plain_width(profile->programs[i]->name), width, NAME_WIDTH_MAX);
    for (size_t i = 0; i < PROGRAM_CELLS; i++)
        string_copy(row.cells[i].text, sizeof(row.cells[i].text), program_headings[i]);

    text_add(out, "\n");
    add_row(out, "Program", width, &row);
    for (size_t i = 0; i < n; i++) {
        row = program_row(profile, profile->programs[i]);
        add_row(out, profile->programs[i]->name, width, &row);
    }
    if (unattributed_row(profile, &row))
        add_row(out, UNATTRIBUTED_NAME, width, &row);
    if (n < profile->n_programs)
        text_addf(out, "... and %zu more, which --json lists\n", profile->n_programs - n);
}

static void add_summary(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    text_addf(&sentence, "%s: ", profile->facts.command);
    describe_run(&sentence, profile);
    add_line(out, "", &sentence);
    for (const SummaryLine *line = summary_lines; line->label; line++) {
        line->describe(&sentence, profile);
        if (sentence.length > 0)
            add_line(out, short_text("%-9s", line->label).text, &sentence);
    }
}

static void add_jobs(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    size_t n = jobs_count_named(profile);

    text_add(out, n > 0 ? "\nHeaviest processes\n" : "");
    ARRAY_FOREACH(process, profile->heaviest, n) {
        describe_job(&sentence, profile, process);
        add_line(out, "  ", &sentence);
    }
}

static void add_events(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    const ProfileEvent *events;
    size_t n = events_shown(profile, &events);

    text_add(out, n > 0 ? "\n" : "");
    ARRAY_FOREACH(event, events, n) {
        text_addf(out, "%8s  %-11s", format_moment(profile, event->usec).text, action_code(event->action));
        describe_event(&sentence, profile, event);
        add_line(out, "", &sentence);
    }
    if (n < profile_count_actions(profile))
        text_addf(out, "... and %" PRIu64 " more\n", profile_count_actions(profile) - n);
}

void report_text(Text *out, const Profile *profile, const Comparison *comparison)
{
    add_summary(out, profile);
    if (profile->n_programs > 0)
        add_programs(out, profile);
    add_jobs(out, profile);
    add_events(out, profile);
    if (!comparison)
        return;

    /* The outcome comes last, where the tail of a CI log shows it. */
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    describe_outcome(&sentence, comparison);
    add_line(out, "\n", &sentence);
    for (size_t i = 0; describe_finding(&sentence, comparison, i); i++)
        add_line(out, "  ", &sentence);
}

void digest_text(Text *out, const Digest *digest)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    describe_digest(&sentence, digest);
    add_line(out, "", &sentence);
    ARRAY_FOREACH(profile, digest->profiles, digest->n) {
        text_add(out, "\n");
        add_summary(out, *profile);
    }
}
