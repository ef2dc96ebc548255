/* memgov report: loads a recording or the history, compares it with any baselines, and prints the result. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"
#include "cmd/options.h"
#include "cmd/report/history/history-read.h"
#include "cmd/report/recording/recording-file.h"
#include "cmd/report/report.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"

/* As with diff, status 1 is a finding and 2 is an error, so that CI can tell them apart. */
#define EXIT_GREW 1
#define EXIT_ERROR 2

#define TOLERANCE_DEFAULT PERCENT(10)

static const Usage usage = {
    "report [OPTION...] [FILE|WORKLOAD|UNIT]",
    "Shows where the memory went in a run recorded with 'memgov run --record FILE'.\n"
    "FILE may be - for standard input. For a workload or a unit, it shows the daemon's history,\n"
    "and with no name a digest of all workloads, worst first.",
    "Programs are compared by name, without version suffixes.\n\n"
    "Status: 0 if all is well, 1 if the peak grew past the tolerance or is above --max, 2 for wrong\n"
    "usage, input that cannot be read, or a comparison with a recording that is cut short.",
    .operands = OPERANDS_ANY,
};

typedef struct Report {
    const char *path, *html_path; /* `path` may name a workload or a unit, and is NULL for the digest */
    HistoryQuery query;
    char **baseline_paths;
    Tolerance tolerance;
    uint64_t max;
    bool has_tolerance, allows_missing, json, markdown;

    Profile *profile;
    Profile *baselines[BASELINES_MAX];
    size_t n_baselines;
} Report;

static void report_done(Report *report)
{
    profile_freep(&report->profile);
    ARRAY_FOREACH(baseline, report->baselines, BASELINES_MAX)
        profile_freep(baseline);
    strv_free(report->baseline_paths);
}

/* A bare number is refused, since 10 could mean 10% as well as 10 bytes. */
static int size_with_unit_parse(const char *value, uint64_t *ret)
{
    return !is_bare_number(value) && size_parse(value, ret) == 0 && *ret != UNLIMITED ? 0 : -EINVAL;
}

static const char *tolerance_parse(const char *value, void *field)
{
    Report *report = field;
    report->has_tolerance = true;
    return share_parse(value, &report->tolerance.share) < 0 &&
                   size_with_unit_parse(value, &report->tolerance.bytes) < 0
               ? "a share from 0% to 100%, such as 10%, or a size, such as 50M"
               : NULL;
}

static const char *max_parse(const char *value, void *field)
{
    return size_with_unit_parse(value, field) < 0 ? "a size such as 2G" : NULL;
}

/* Returns an exit status, or -1 to go on. */
static int report_options_parse(Report *report, int argc, char **argv)
{
    const Option table[] = {
        OPTION_SINCE(&report->query),
        OPTION_DIRECTORY(&report->query),
        { "baseline", 0, "FILE",
          "Compare with this earlier recording. Give it several times, up to 32, to compare with their "
          "median",
          .list = &report->baseline_paths },
        { "allow-missing", 0, NULL, "Skip a baseline that does not exist, as in a first run",
          .flag = &report->allows_missing },
        { "tolerance", 0, "SHARE|SIZE",
          "How much the peak may grow (default: 10%). Give both to allow the greater",
          .parse = tolerance_parse, .field = report },
        { "max", 0, "SIZE", "Fail if the peak is above this; it needs no baseline", .parse = max_parse,
          .field = &report->max },
        { "html", 0, "FILE", "Also write a self-contained page with a timeline",
          .string = &report->html_path },
        { "json", 0, NULL, "Print JSON", .flag = &report->json },
        { "markdown", 0, NULL, "Print Markdown, for the summary of a CI step", .flag = &report->markdown },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;

    report->path = argv[optind];
    if (strv_length(report->baseline_paths) > BASELINES_MAX)
        return usage_error(argv[0], "at most %d baselines can be given", BASELINES_MAX);
    if (argc - optind > 1 || (!report->path && (report->baseline_paths || report->max != UNLIMITED)))
        return usage_error(argv[0], "report takes one recording, workload or unit");
    bool is_recording = report->path && operand_is_recording(report->path, &report->query);
    if (is_recording && history_query_is_set(&report->query))
        return usage_error(argv[0], HISTORY_OPTIONS_MISPLACED);
    if (report->baseline_paths && history_query_is_set(&report->query))
        return usage_error(argv[0], "--baseline compares recordings, not the history");
    if (report->json && report->markdown)
        return usage_error(argv[0], "--json and --markdown both print to standard output; choose one");
    if (!report->baseline_paths && (report->has_tolerance || report->allows_missing))
        return usage_error(argv[0], "--%s needs a --baseline to compare with",
                           report->has_tolerance ? "tolerance" : "allow-missing");
    if (!report->has_tolerance)
        report->tolerance.share = TOLERANCE_DEFAULT;
    return -1;
}

static int baseline_load(Report *report, const char *path)
{
    bool is_missing = !streq(path, "-") && access(path, F_OK) < 0 && errno == ENOENT;
    if (is_missing && report->allows_missing)
        return 0;

    Profile **baseline = &report->baselines[report->n_baselines++];
    int r = recording_load(path, baseline);
    if (is_missing)
        log_error("for a first run, which has no baseline yet, add --allow-missing");
    if (r < 0 || ((*baseline)->complete && (*baseline)->peak > 0))
        return r;

    log_error("%s cannot be a baseline: %s", path,
              (*baseline)->complete ? "it holds no measurement" : "it is cut short");
    return -EINVAL;
}

static bool report_is_gate(const Report *report)
{
    return report->baseline_paths || report->max != UNLIMITED;
}

static int report_load(Report *report)
{
    int r = 0;
    STRV_FOREACH(path, report->baseline_paths)
        r = r < 0 ? r : baseline_load(report, *path);
    if (r >= 0)
        r = report->baseline_paths || operand_is_recording(report->path, &report->query)
                ? recording_load(report->path, &report->profile)
                : history_load(&report->query, report->path, &report->profile);
    if (r >= 0 && report_is_gate(report) && report->profile->peak == 0) {
        log_error("%s cannot be compared: it holds no measurement", report->path);
        return -ENODATA;
    }
    return r;
}

static bool path_is_recording(const char *path, const char *recording)
{
    struct stat a, b;
    int r = streq(recording, "-") ? fstat(STDIN_FILENO, &b) : stat(recording, &b);
    return r == 0 && stat(path, &a) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int page_write(const char *path, const Text *page)
{
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    int r = fd < 0 ? -errno : page->cut ? -ENOMEM : fd_write_all(fd, page->data, page->length);
    return r < 0 ? log_errno(r, "cannot write %s", path) : 0;
}

static int output_write(const Text *out)
{
    int r = out->cut ? -ENOMEM : fd_write_all(STDOUT_FILENO, out->data, out->length);
    return r < 0 ? log_errno(r, "cannot write the report") : 0;
}

static int report_write_html(const Report *report, const Comparison *comparison)
{
    const char *path = report->html_path;

    bool is_input = !report->profile->is_history && path_is_recording(path, report->path);
    STRV_FOREACH(baseline, report->baseline_paths)
        is_input = is_input || path_is_recording(path, *baseline);
    if (is_input) {
        log_error("the page would overwrite the recording %s", path);
        return -EINVAL;
    }

    _cleanup_(text_done) Text page = { 0 };
    report_html(&page, report->profile, comparison);
    return page_write(path, &page);
}

static int report_print(const Report *report, const Comparison *comparison)
{
    _cleanup_(text_done) Text out = { 0 };

    (report->json       ? report_json
     : report->markdown ? report_markdown
                        : report_text)(&out, report->profile, comparison);
    return output_write(&out);
}

static int report_digest(const Report *report)
{
    _cleanup_(profiles_done) Profiles profiles = { 0 };
    int r = history_load_all(&report->query, &profiles);
    if (r < 0)
        return r;

    _cleanup_(text_done) Text out = { 0 };
    Digest digest = digest_make(profiles.items, profiles.n);
    (report->json ? digest_json : report->markdown ? digest_markdown : digest_text)(&out, &digest);
    r = output_write(&out);
    if (r < 0 || !report->html_path)
        return r;

    text_clear(&out);
    digest_html(&out, &digest);
    return page_write(report->html_path, &out);
}

int verb_report(int argc, char **argv)
{
    static const int statuses[] = {
        [GATE_PASSED] = EXIT_SUCCESS,
        [GATE_GREW] = EXIT_GREW,
        [GATE_UNKNOWN] = EXIT_ERROR,
    };
    _cleanup_(report_done) Report report = { .max = UNLIMITED };
    int status = report_options_parse(&report, argc, argv);
    if (status >= 0)
        return status;
    if (!report.path)
        return report_digest(&report) < 0 ? EXIT_ERROR : EXIT_SUCCESS;
    if (report_load(&report) < 0)
        return EXIT_ERROR;

    Comparison result = { .outcome = GATE_PASSED }, *comparison = NULL;
    if (report_is_gate(&report)) {
        result = comparison_make(report.profile, report.baselines, report.n_baselines, report.tolerance,
                                 report.max);
        result.baseline_is_missing = report.baseline_paths && report.n_baselines == 0;
        comparison = &result;
    }
    if (report_print(&report, comparison) < 0 ||
        (report.html_path && report_write_html(&report, comparison) < 0))
        return EXIT_ERROR;
    return statuses[result.outcome];
}
