/* The report on a recorded run as GitHub's Markdown, for the summary of a CI step. */
#include <ctype.h>

#include "cmd/report/report-words.h"
#include "cmd/report/report.h"

/* Names come from the recording. A backslash makes any punctuation plain, so no link, tag or cell can start.
 */
static void markdown_add_text(Text *out, const char *string)
{
    _cleanup_(text_done) Text plain = { 0 };

    text_add_plain(&plain, string);
    for (const char *c = text_string(&plain); *c; c++) {
        bool ends_clause = strchr(".:", *c) && (c[1] == ' ' || c[1] == '\0') && c > plain.data &&
                           !isdigit((unsigned char)c[-1]);
        bool is_in_number = *c == '.' && isdigit((unsigned char)c[1]);
        if (ispunct((unsigned char)*c) && !strchr(",;%'/", *c) && !ends_clause && !is_in_number)
            text_add(out, "\\");
        text_add_bytes(out, c, 1);
    }
    out->cut = out->cut || plain.cut;
}

static void add_line(Text *out, const char *before, Text *sentence, const char *after)
{
    text_add(out, before);
    markdown_add_text(out, text_string(sentence));
    text_addf(out, "%s\n", after);
    text_clear(sentence);
}

static void add_summary(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    describe_run(&sentence, profile);
    add_line(out, profile->is_history ? "- History: " : "- Run: ", &sentence, "");
    for (const SummaryLine *line = summary_lines; line->label; line++) {
        line->describe(&sentence, profile);
        if (sentence.length > 0)
            add_line(out, short_text("- %s ", line->label).text, &sentence, "");
    }
}

static void add_row(Text *out, const char *name, const ProgramRow *row)
{
    text_add(out, "| ");
    markdown_add_text(out, name);
    for (size_t i = 0; i < PROGRAM_CELLS; i++)
        text_addf(out, " | %s", row->cells[i].text);
    text_add(out, " |\n");
}

static void add_programs(Text *out, const Profile *profile)
{
    text_add(out, "\n| Program |");
    for (size_t i = 0; i < PROGRAM_CELLS; i++)
        text_addf(out, " %s |", program_headings[i]);
    text_add(out, "\n|---|");
    for (size_t i = 0; i < PROGRAM_CELLS; i++)
        text_add(out, "--:|");
    text_add(out, "\n");

    ProgramRow row;
    ARRAY_FOREACH(program, profile->programs, MIN(profile->n_programs, PROGRAMS_SHOWN)) {
        row = program_row(profile, *program);
        add_row(out, (*program)->name, &row);
    }
    if (unattributed_row(profile, &row))
        add_row(out, UNATTRIBUTED_NAME, &row);
    if (profile->n_programs > PROGRAMS_SHOWN)
        text_addf(out, "\n%zu more programs are left out.\n", profile->n_programs - PROGRAMS_SHOWN);
}

static void add_events(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    const ProfileEvent *events;
    size_t n = events_shown(profile, &events);

    text_add(out, n > 0 ? "\nLatest actions:\n\n" : "");
    ARRAY_FOREACH(event, events, n) {
        text_addf(out, "- %s **%s** ", format_moment(profile, event->usec).text, action_code(event->action));
        describe_event(&sentence, profile, event);
        add_line(out, "", &sentence, "");
    }
}

void report_markdown(Text *out, const Profile *profile, const Comparison *comparison)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    text_addf(&sentence, "Memory of %s", profile->facts.command);
    add_line(out, "### ", &sentence, "\n");

    if (comparison) {
        describe_outcome(&sentence, comparison);
        add_line(out, "**", &sentence, "**\n");
        for (size_t i = 0; describe_finding(&sentence, comparison, i); i++)
            add_line(out, "", &sentence, "\n");
    }
    add_summary(out, profile);
    if (profile->n_programs > 0)
        add_programs(out, profile);

    size_t n = jobs_count_named(profile);
    text_add(out, n > 0 ? "\nHeaviest processes:\n\n" : "");
    ARRAY_FOREACH(process, profile->heaviest, n) {
        describe_job(&sentence, profile, process);
        add_line(out, "1. ", &sentence, "");
    }
    if (profile->is_history)
        add_events(out, profile);
    text_add(out, "\n");
}

void digest_markdown(Text *out, const Digest *digest)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    describe_digest(&sentence, digest);
    add_line(out, "### Memory of this host\n\n", &sentence, "\n");
    ARRAY_FOREACH(profile, digest->profiles, digest->n) {
        text_add(&sentence, (*profile)->facts.command);
        add_line(out, "#### ", &sentence, "\n");
        add_summary(out, *profile);
        text_add(out, "\n");
    }
}
