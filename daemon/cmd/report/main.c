#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/options.h"
#include "cmd/report/recording/recording-file.h"
#include "cmd/report/report.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"

/* As with diff, 1 is kept for the finding, so that CI can tell it from a fault. */
#define EXIT_GREW 1
#define EXIT_TROUBLE 2

static const char help[] =
    "Usage: memgov report [OPTION...] FILE\n"
    "\n"
    "Shows where the memory went in a run recorded with 'memgov run --record FILE'.\n"
    "FILE may be - for standard input.\n"
    "\n"
    "  --baseline FILE    Compare with this earlier recording. Give it several times,\n"
    "                     up to 32, to compare with their median.\n"
    "  --tolerance SHARE  How much the whole tree's peak may grow (default: 10%)\n"
    "  --html FILE        Also write a self-contained page with a timeline\n"
    "  --json             Print JSON\n"
    "\n"
    "Programs are compared by name, without version suffixes.\n"
    "\n"
    "Status: 0 if all is well, 1 if the peak grew past the tolerance, 2 for wrong usage,\n"
    "a file that cannot be read, or a comparison with a recording that is cut short.\n";

typedef struct Report {
    const char *path, *html_path;
    const char *baseline_paths[BASELINES_MAX];
    size_t n_baselines;
    unsigned tolerance;
    bool has_tolerance, json, help;

    Profile *profile;
    Profile *baselines[BASELINES_MAX];
} Report;

static void report_done(Report *report)
{
    profile_freep(&report->profile);
    for (size_t i = 0; i < report->n_baselines; i++)
        profile_freep(&report->baselines[i]);
}

static bool report_take_option(Report *report, int option)
{
    switch (option) {
    case 'b':
        if (report->n_baselines == BASELINES_MAX) {
            log_error("at most %d baselines can be given", BASELINES_MAX);
            return false;
        }
        report->baseline_paths[report->n_baselines++] = optarg;
        return true;
    case 't':
        report->has_tolerance = share_parse(optarg, &report->tolerance) >= 0;
        if (!report->has_tolerance)
            log_error("--tolerance takes a share from 0%% to 100%%, such as 10%%, not '%s'", optarg);
        return report->has_tolerance;
    case 'w':
        report->html_path = optarg;
        return true;
    case 'j':
        return report->json = true;
    case 'h':
        return report->help = true;
    default:
        return false;
    }
}

static bool report_parse(Report *report, int argc, char **argv)
{
    static const struct option options[] = {
        { "baseline", required_argument, NULL, 'b' }, { "tolerance", required_argument, NULL, 't' },
        { "html", required_argument, NULL, 'w' },     { "json", no_argument, NULL, 'j' },
        { "help", no_argument, NULL, 'h' },           { 0 },
    };

    for (int option; (option = option_next(argc, argv, ":h", options)) >= 0;)
        if (!report_take_option(report, option))
            return false;
    if (report->help)
        return true;

    if (argc - optind != 1) {
        log_error("report takes one recording; see 'memgov report --help'");
        return false;
    }
    if (report->has_tolerance && report->n_baselines == 0) {
        log_error("--tolerance needs a --baseline to compare with");
        return false;
    }
    report->path = argv[optind];
    return true;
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
                      report->baselines[i]->complete ? "nothing was weighed in it" : "it is cut short");
            return -EINVAL;
        }
    }

    int r = recording_load(report->path, &report->profile);
    if (r >= 0 && report->n_baselines > 0 && report->profile->peak == 0) {
        log_error("%s cannot be compared: nothing was weighed in it", report->path);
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

static int report_write_page(const Report *report, const Comparison *comparison)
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
        [GATE_UNKNOWN] = EXIT_TROUBLE,
    };
    _cleanup_(report_done) Report report = { .tolerance = PERCENT(10) };

    if (!report_parse(&report, argc, argv))
        return EXIT_USAGE;
    if (report.help) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    if (report_load(&report) < 0)
        return EXIT_TROUBLE;

    Comparison result = { .outcome = GATE_PASSED }, *comparison = NULL;
    if (report.n_baselines > 0) {
        result = comparison_make(report.profile, report.baselines, report.n_baselines, report.tolerance);
        comparison = &result;
    }
    if (report_print(&report, comparison) < 0 ||
        (report.html_path && report_write_page(&report, comparison) < 0))
        return EXIT_TROUBLE;
    return statuses[result.outcome];
}
