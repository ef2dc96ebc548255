/* memgov scan: lists the host's services and containers, and writes a policy for each. */
#include "cmd/ctl/client.h"
#include "cmd/ctl/scan/scan.h"
#include "cmd/verbs.h"
#include "linux/log.h"

static const Usage usage = {
    "scan [OPTION...]",
    "Lists the services and containers of this host: what each weighs, its shape, the preset\n"
    "that fits, and what it lacks. It needs no daemon, and changes nothing.",
    "Anybody may scan, but only root sees every socket and container.\n"
    "The status is 1 if a policy could not be written.",
    .operands = OPERANDS_NONE,
};

static int scan_print(const Scan *scan, const char *directory, bool json)
{
    if (json) {
        _cleanup_(text_done) Text text = { 0 };
        scan_write_json(scan, &text);
        return text_print(&text);
    }
    _cleanup_(layout_done) TextLayout layout = layout_for_stdout();
    scan_show(scan, directory, &layout);
    return layout_print(&layout);
}

int verb_scan(int argc, char **argv)
{
    const char *directory = NULL;
    bool json = false;
    const Option table[] = {
        { "write", 0, "PATH", "Write a policy in observe mode into this directory for each that has none",
          .string = &directory },
        { "json", 0, NULL, "Print one object", .flag = &json },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;
    if (directory && !*directory)
        return usage_error("scan", "--write needs a directory");

    _cleanup_(scan_done) Scan scan = { 0 };
    int r = scan_run(&scan, directory);
    if (r < 0) {
        log_errno(r, "cannot scan this host");
        return EXIT_FAILURE;
    }
    r = directory ? policies_write(&scan, directory) : 0;
    status = scan_print(&scan, directory, json);
    return r < 0 ? EXIT_FAILURE : status;
}
