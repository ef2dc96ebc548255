/* The report on a recorded run as one self-contained HTML page. */
#include <inttypes.h>
#include <time.h>

#include "cmd/report/chart.h"
#include "cmd/report/html.h"
#include "cmd/report/report-words.h"
#include "cmd/report/report.h"

/* Of the worst workloads. */
#define DIGEST_CHARTS_MAX 10

/* The page loads nothing and runs nothing, and its Content-Security-Policy enforces that. */
static const char head[] = "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                           "style-src 'unsafe-inline'\">\n"
                           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

/* The bands' colours are Okabe and Ito's, which stay distinct with the common kinds of colour blindness. */
static const char style[] =
    "<style>\n"
    ":root{color-scheme:light dark;--page:#fff;--card:#f5f6f8;--ink:#1b1f24;--dim:#5b6470;--rule:#dfe3e8;"
    "--bad:#c4262e;--good:#1a7f45;--care:#a86500}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1e232b;--ink:#e8ebef;--dim:#9aa4b1;"
    "--rule:#323944;--bad:#ff7b7b;--good:#56c986;--care:#e5ac45}}\n"
    ".band0{--band:#0072b2}.band1{--band:#e69f00}.band2{--band:#009e73}.band3{--band:#cc79a7}"
    ".band4{--band:#56b4e9}.band5{--band:#d55e00}.band6{--band:#f0e442}.band7{--band:#98a1ad}\n"
    "body{max-width:66rem;margin:2rem auto;padding:0 1rem;background:var(--page);color:var(--ink);"
    "font:15px/1.5 system-ui,sans-serif}\n"
    "h1{margin:0;font-size:1.6rem}h2{margin:2rem 0 .5rem;font-size:1.1rem}h1,p,li{overflow-wrap:anywhere}\n"
    ".note,dt,small,thead{color:var(--dim)}.note{margin:.4rem 0;font-size:.87rem}\n"
    "dl{display:grid;grid-template-columns:repeat(auto-fit,minmax(10rem,1fr));gap:.75rem;margin:1.25rem 0}\n"
    "dl div,section{padding:.7rem 1rem;border-radius:6px;background:var(--card)}\n"
    "dd{margin:0;font-size:1.45rem;font-weight:600}small{display:block;font-size:.85rem;font-weight:400}\n"
    "section{margin:1.25rem 0;border-left:5px solid var(--tone)}section b{color:var(--tone)}\n"
    "section ul{margin:.3rem 0 0;padding-left:1.2rem}\n"
    ".scroll{overflow-x:auto}svg{display:block;min-width:44rem}\n"
    "svg path{fill:var(--band,none)}svg text{fill:var(--dim);font-size:12px}\n"
    ".end{text-anchor:end}.middle{text-anchor:middle}.grid{stroke:var(--rule)}\n"
    "svg .label{fill:var(--ink);font-weight:600;paint-order:stroke;stroke:var(--page);stroke-width:4px}\n"
    ".peak{fill:var(--page);stroke:var(--ink);stroke-width:2}\n"
    ".line{stroke:var(--tone);stroke-width:1.5}.baseline{stroke-dasharray:2 4}.budget{stroke-dasharray:8 4}\n"
    ".mark{stroke:var(--tone,var(--dim));stroke-width:3;stroke-linecap:round}\n"
    ".used,.baseline{--tone:var(--ink)}.passed{--tone:var(--good)}\n"
    ".grew,.budget,.kill,.oom{--tone:var(--bad)}.unknown,.warn,.leak,.recycle{--tone:var(--care)}\n"
    "svg .strip{fill:var(--ink);opacity:0}svg .strip:hover{opacity:.15}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:.1rem "
    "1.2rem;margin:0;padding:0;list-style:none;font-size:.87rem}\n"
    "i{display:inline-block;width:.75em;height:.75em;margin-right:.45em;border-radius:2px;"
    "background:var(--band)}\n"
    "i.line{width:1.6em;height:.25em;border-radius:0;border-top:2px solid var(--tone)}\n"
    "i.budget{border-top-style:dashed}i.baseline{border-top-style:dotted}\n"
    "table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.35rem .6rem;border-bottom:1px solid var(--rule);text-align:right;white-space:nowrap}\n"
    "th{font-weight:500}tr>:first-child,.events td{text-align:left}\n"
    "tbody th,.events td:last-child{min-width:12rem;white-space:normal;overflow-wrap:anywhere}\n"
    ".events td:last-child{width:100%}.events b{color:var(--tone,inherit);font-weight:600}\n"
    "</style>\n";

static void add_element(Text *out, const char *tag, Text *sentence)
{
    text_addf(out, "<%s>", tag);
    html_add_text(out, text_string(sentence));
    text_addf(out, "</%s>\n", tag);
    text_clear(sentence);
}

static void add_heading(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    time_t seconds = (time_t)(profile->facts.wall_clock_usec / SECONDS(1));
    char date[64] = "";
    struct tm parts;

    text_addf(&sentence, "%s: memgov report", profile->facts.command);
    add_element(out, "title", &sentence);
    text_add(out, style);
    text_addf(&sentence, "Where the memory of %s went", profile->facts.command);
    add_element(out, "h1", &sentence);

    if (gmtime_r(&seconds, &parts))
        strftime(date, sizeof(date), "%Y-%m-%d %H:%M UTC", &parts);
    if (profile->is_history)
        text_add(&sentence, "The daemon's history, ");
    else
        text_addf(&sentence, "Started %s on the %s back end; ", date, profile->facts.backend);
    describe_run(&sentence, profile);
    text_add(out, "<p class=\"note\">");
    html_add_text(out, text_string(&sentence));
    text_add(out, ".</p>\n");
}

static void add_comparison(Text *out, const Comparison *comparison)
{
    static const char *const classes[] = {
        [GATE_PASSED] = "passed",
        [GATE_GREW] = "grew",
        [GATE_UNKNOWN] = "unknown",
    };
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    text_addf(out, "<section class=\"%s\">", classes[comparison->outcome]);
    describe_outcome(&sentence, comparison);
    add_element(out, "b", &sentence);
    text_add(out, "<ul>\n");
    for (size_t i = 0; describe_finding(&sentence, comparison, i); i++)
        add_element(out, "li", &sentence);
    text_add(out, "</ul></section>\n");
}

/* Escapes nothing, so no argument may hold text from the recording. */
static void add_card(Text *out, const char *title, const char *figure, Text *remark)
{
    text_addf(out, "<div><dt>%s</dt><dd>%s<small>%s</small></dd></div>\n", title, figure,
              text_string(remark));
    text_clear(remark);
}

static void add_cards(Text *out, const Profile *profile)
{
    Text remark = TEXT_FIXED(REPORT_SENTENCE_SIZE), count = TEXT_FIXED(32);
    const Totals *last = &profile->last;

    text_add(out, "<dl>\n");
    text_addf(&remark, "at %s", format_moment(profile, profile->peak_usec).text);
    add_card(out, "Peak", format_mebibytes(profile->peak).text, &remark);

    if (last->budget != UNLIMITED && last->budget > 0)
        text_addf(&remark, "%.0f%% used", (double)profile->peak_used * 100 / (double)last->budget);
    add_card(out, "Budget", format_size(last->budget).text, &remark);

    describe_stall(&remark, profile);
    if (profile->is_history)
        add_card(out, "Recorded", format_time(profile->recorded_usec).text, &remark);
    else
        add_card(out, profile->complete ? "Duration" : "Cut short after", format_time(last->usec).text,
                 &remark);

    text_addf(&count, "%" PRIu64, profile_count_actions(profile));
    if (profile_count_actions(profile) > 0)
        describe_actions(&remark, profile);
    add_card(out, "Actions", text_string(&count), &remark);
    text_add(out, "</dl>\n");
}

static void add_leaks(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);
    if (profile->n_leakers == 0)
        return;

    text_add(out, "<section class=\"leak\"><b>Leaks:</b> ");
    describe_leaks(&sentence, profile);
    add_element(out, "span", &sentence);
    text_add(out, "</section>\n");
}

static void add_swatch(Text *out, size_t band, const char *name)
{
    text_addf(out, "<i class=\"band%zu\"></i>", band);
    html_add_text(out, name);
}

static void add_timeline(Text *out, const Chart *chart)
{
    uint64_t budget = chart->profile->last.budget;

    text_add(out, "<h2>Weight over time</h2>\n<ul class=\"legend\">\n");
    for (size_t i = 0; i < chart->n_bands; i++) {
        text_add(out, "<li>");
        add_swatch(out, i, chart->bands[i]->name);
    }
    if (chart->shows_rest) {
        text_add(out, "<li>");
        add_swatch(out, CHART_BANDS - 1, "the rest");
    }
    if (chart->shows_used)
        text_add(out, "<li><i class=\"line used\"></i>counted against the budget");
    if (budget != UNLIMITED)
        text_addf(out, "<li><i class=\"line budget\"></i>budget, %s%s", format_size(budget).text,
                  chart->shows_budget ? "" : " (above the chart)");
    if (chart->baseline > 0)
        text_addf(out, "<li><i class=\"line baseline\"></i>baseline peak, %s",
                  format_mebibytes(chart->baseline).text);
    text_add(out, "</ul>\n<div class=\"scroll\">");
    chart_draw(out, chart);
    text_add(out,
             "</div>\n<p class=\"note\">Weight is anonymous, shared and swapped memory, each page counted "
             "once. Point at the chart for figures.</p>\n");
}

static void add_row(Text *out, size_t band, const char *name, const ProgramRow *row)
{
    text_add(out, "<tr><th scope=\"row\">");
    add_swatch(out, band, name);
    for (size_t i = 0; i < PROGRAM_CELLS; i++)
        text_addf(out, "<td>%s", row->cells[i].text);
    text_add(out, "\n");
}

static void add_programs(Text *out, const Chart *chart)
{
    const Profile *profile = chart->profile;
    ProgramRow row;

    text_add(out, "<h2>Programs</h2>\n<div class=\"scroll\"><table>\n<thead><tr><th>Program");
    for (size_t i = 0; i < PROGRAM_CELLS; i++)
        text_addf(out, "<th>%s", program_headings[i]);
    text_add(out, "\n<tbody>\n");
    for (size_t i = 0; i < profile->n_programs; i++) {
        const Program *program = profile->programs[i];
        row = program_row(profile, program);
        add_row(out, chart_band_of(chart, program), program->name, &row);
    }
    if (unattributed_row(profile, &row))
        add_row(out, CHART_BANDS - 1, UNATTRIBUTED_NAME, &row);
    text_add(
        out,
        "</table></div>\n<p class=\"note\">At peak: when the whole tree was heaviest. Own peak: the most "
        "that its processes weighed together. Largest: the heaviest of them. Growth: how fast one still "
        "rose late in its life.</p>\n");
}

static void add_jobs(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    text_add(out, "<h2>Heaviest processes</h2>\n<ol>\n");
    ARRAY_FOREACH(process, profile->heaviest, jobs_count_named(profile)) {
        describe_job(&sentence, profile, process);
        add_element(out, "li", &sentence);
    }
    text_add(out, "</ol>\n");
}

static void add_events(Text *out, const Profile *profile)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    text_add(out, "<h2>Actions</h2>\n<div class=\"scroll\"><table class=\"events\">\n");
    for (const ProfileEvent *event = profile->events; event < profile->events + profile->n_events; event++) {
        const char *code = action_code(event->action);
        text_addf(out, "<tr><td>%s<td><b class=\"%s\">%s</b>", format_moment(profile, event->usec).text, code,
                  code);
        describe_event(&sentence, profile, event);
        add_element(out, "td", &sentence);
    }
    text_add(out, "</table></div>\n");
    if (profile->n_events < profile_count_actions(profile))
        text_addf(out, "<p class=\"note\">The chart marks %" PRIu64 " more.</p>\n",
                  profile_count_actions(profile) - profile->n_events);
}

void report_html(Text *out, const Profile *profile, const Comparison *comparison)
{
    Chart chart = chart_plan(profile, comparison ? comparison->peak.before : 0);

    text_add(out, head);
    add_heading(out, profile);
    if (comparison)
        add_comparison(out, comparison);
    add_cards(out, profile);
    add_leaks(out, profile);
    add_timeline(out, &chart);
    add_programs(out, &chart);
    if (jobs_count_named(profile) > 0)
        add_jobs(out, profile);
    if (profile->n_events > 0)
        add_events(out, profile);
    text_add(out, "</html>\n");
}

void digest_html(Text *out, const Digest *digest)
{
    Text sentence = TEXT_FIXED(REPORT_SENTENCE_SIZE);

    text_addf(out, "%s<title>memgov report</title>\n%s<h1>Where this host's memory went</h1>\n", head, style);
    describe_digest(&sentence, digest);
    add_element(out, "p", &sentence);
    for (size_t i = 0; i < digest->n; i++) {
        const Profile *profile = digest->profiles[i];
        text_add(&sentence, profile->facts.command);
        add_element(out, "h1", &sentence);
        add_cards(out, profile);
        add_leaks(out, profile);
        if (i < DIGEST_CHARTS_MAX) {
            Chart chart = chart_plan(profile, 0);
            add_timeline(out, &chart);
        }
    }
    text_add(out, "</html>\n");
}
