/* memgov report: loads a recording and its baselines, compares them, and prints the result. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"
#include "cmd/options.h"
#include "cmd/report/recording/recording-file.h"
#include "cmd/report/report.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"

/* As with diff, status 1 is a finding and 2 is an error, so that CI can tell them apart. */
#define EXIT_GREW 1
#define EXIT_ERROR 2

#define TOLERANCE_DEFAULT PERCENT(10)
#define TOLERANCE_UNSET UINT_MAX

static const Usage usage = {
    "report [OPTION...] FILE",
    "Shows where the memory went in a run recorded with 'memgov run --record FILE'.\n"
    "FILE may be - for standard input.",
    "Programs are compared by name, without version suffixes.\n\n"
    "Status: 0 if all is well, 1 if the peak grew past the tolerance, 2 for wrong usage,\n"
    "a file that cannot be read, or a comparison with a recording that is cut short.",
    .operands = OPERANDS_ANY,
};

typedef struct Report {
    const char *path, *html_path;
    char **baseline_paths;
    size_t n_baselines;
    unsigned tolerance;
    bool json;

    Profile *profile;
    Profile *baselines[BASELINES_MAX];
} Report;

static void report_done(Report *report)
{
    profile_freep(&report->profile);
    ARRAY_FOREACH(baseline, report->baselines, BASELINES_MAX)
        profile_freep(baseline);
    strv_free(report->baseline_paths);
}

static const char *tolerance_parse(const char *value, void *field)
{
    return share_parse(value, field) < 0 ? "a share from 0% to 100%, such as 10%" : NULL;
}

/* Returns an exit status, or -1 to go on. */
static int report_options_parse(Report *report, int argc, char **argv)
{
    const Option table[] = {
        { "baseline", 0, "FILE",
          "Compare with this earlier recording. Give it several times, up to 32, to compare with their "
          "median",
          .list = &report->baseline_paths },
        { "tolerance", 0, "SHARE", "How much the whole tree's peak may grow (default: 10%)",
          .parse = tolerance_parse, .field = &report->tolerance },
        { "html", 0, "FILE", "Also write a self-contained page with a timeline",
          .string = &report->html_path },
        { "json", 0, NULL, "Print JSON", .flag = &report->json },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;

    report->path = argv[optind];
    report->n_baselines = strv_length(report->baseline_paths);
    if (report->n_baselines > BASELINES_MAX)
        return usage_error(argv[0], "at most %d baselines can be given", BASELINES_MAX);
    if (argc - optind != 1)
        return usage_error(argv[0], "report takes one recording");
    if (report->tolerance == TOLERANCE_UNSET)
        report->tolerance = TOLERANCE_DEFAULT;
    else if (report->n_baselines == 0)
        return usage_error(argv[0], "--tolerance needs a --baseline to compare with");
    return -1;
}

static int report_load(Report *report)
{
    for (size_t i = 0; i < report->n_baselines; i++) {
        const char *path = report->baseline_paths[i];
        int r = recording_load(path, &report->baselines[i]);
        if (r < 0)
            return r;
        if (!report->baselines[i]->complete || report->baselines[i]->peak == 0) {
            log_error("%s cannot be a baseline: %s", path,
                      report->baselines[i]->complete ? "it holds no measurement" : "it is cut short");
            return -EINVAL;
        }
    }

    int r = recording_load(report->path, &report->profile);
    if (r >= 0 && report->n_baselines > 0 && report->profile->peak == 0) {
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

static int report_write_html(const Report *report, const Comparison *comparison)
{
    const char *path = report->html_path;

    bool is_input = path_is_recording(path, report->path);
    for (size_t i = 0; i < report->n_baselines; i++)
        is_input = is_input || path_is_recording(path, report->baseline_paths[i]);
    if (is_input) {
        log_error("the page would overwrite the recording %s", path);
        return -EINVAL;
    }

    _cleanup_(text_done) Text page = { 0 };
    report_html(&page, report->profile, comparison);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    int r = fd < 0 ? -errno : page.cut ? -ENOMEM : fd_write_all(fd, page.data, page.length);
    return r < 0 ? log_errno(r, "cannot write %s", path) : 0;
}

static int report_print(const Report *report, const Comparison *comparison)
{
    _cleanup_(text_done) Text out = { 0 };

    (report->json ? report_json : report_text)(&out, report->profile, comparison);
    int r = out.cut ? -ENOMEM : fd_write_all(STDOUT_FILENO, out.data, out.length);
    return r < 0 ? log_errno(r, "cannot write the report") : 0;
}

int verb_report(int argc, char **argv)
{
    static const int statuses[] = {
        [GATE_PASSED] = EXIT_SUCCESS,
        [GATE_GREW] = EXIT_GREW,
        [GATE_UNKNOWN] = EXIT_ERROR,
    };
    _cleanup_(report_done) Report report = { .tolerance = TOLERANCE_UNSET };
    int status = report_options_parse(&report, argc, argv);
    if (status >= 0)
        return status;
    if (report_load(&report) < 0)
        return EXIT_ERROR;

    Comparison result = { .outcome = GATE_PASSED }, *comparison = NULL;
    if (report.n_baselines > 0) {
        result = comparison_make(report.profile, report.baselines, report.n_baselines, report.tolerance);
        comparison = &result;
    }
    if (report_print(&report, comparison) < 0 ||
        (report.html_path && report_write_html(&report, comparison) < 0))
        return EXIT_ERROR;
    return statuses[result.outcome];
}
