/* memgov check: validate policies, and print them as understood. */
#include <stdio.h>
#include <unistd.h>

#include "base/json.h"
#include "base/strv.h"
#include "cmd/ctl/check-matches.h"
#include "cmd/ctl/socket-advice.h"
#include "cmd/options.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"
#include "policy/drop-ins.h"
#include "policy/notify-advice.h"
#include "policy/policy-file.h"
#include "policy/preset.h"
#include "policy/unused-keys.h"

static const Usage usage = {
    "check [OPTION...] [FILE|PRESET...]",
    "Validates policies, and prints them as understood, with defaults filled in.\n"
    "With no file it checks what the daemon reads, by the daemon's rules:\n"
    "" HOST_CONFIG_FILE " and " POLICY_DIRECTORY "/*.ini.\n"
    "A file named memgov.conf holds host settings; any other is a policy.\n"
    "Where FILE.d/*.conf holds drop-ins, each value is followed by its origin.",
    "The status is 1 after an error. A warning leaves it 0. See memgov.conf(5).",
    .operands = OPERANDS_ANY,
};

typedef struct CheckedFile {
    const char *path;
    Policy *policy; /* NULL for host settings */
    HostConfig config;
} CheckedFile;

typedef struct Check {
    bool json, quiet, for_daemon, matches, presets;
    char **settings, **daemon_files;
    CheckedFile *passed;
    size_t n_passed;
    bool failed;
    Text errors, warnings;
} Check;

static void check_done(Check *check)
{
    ARRAY_FOREACH(checked, check->passed, check->n_passed) {
        policy_free(checked->policy);
        host_config_done(&checked->config);
    }
    free(check->passed);
    strv_free(check->settings);
    strv_free(check->daemon_files);
    text_done(&check->errors);
    text_done(&check->warnings);
}

static void check_fail(Check *check, const char *path, const char *cause)
{
    policy_error_add(&check->errors, path, 0, cause);
    check->failed = true;
}

static int daemon_files_find(Check *check)
{
    _cleanup_(strv_freep) char **policies = NULL;
    int r = policy_files_list(&policies);
    if (strv_length(policies) > POLICIES_MAX) {
        Text cause = TEXT_FIXED(64);
        text_addf(&cause, "more than the limit of %d policies", POLICIES_MAX);
        check_fail(check, POLICY_DIRECTORY, cause.data);
    } else if (r < 0) {
        check_fail(check, POLICY_DIRECTORY, strerror(-r));
    } else if (!policies) {
        policy_error_add(&check->warnings, POLICY_DIRECTORY, 0,
                         "warning: no *.ini here, so the daemon governs nothing");
    }

    check->for_daemon = true;
    r = host_config_exists(HOST_CONFIG_FILE) ? strv_add(&check->daemon_files, HOST_CONFIG_FILE) : 0;
    STRV_FOREACH(path, policies)
        if (r == 0)
            r = strv_add(&check->daemon_files, *path);
    return r;
}

static void key_warn(Check *check, const char *path, const char *key, const char *why, const char *fix)
{
    Text cause = TEXT_FIXED(256);
    text_addf(&cause, "warning: %s has no effect, %s; %s", key, why, fix);
    policy_error_add(&check->warnings, path, 0, cause.data);
}

static void unused_keys_warn(Check *check, const CheckedFile *checked)
{
    ARRAY_FOREACH(row, unused_keys, n_unused_keys)
        if (check->for_daemon && checked->policy && policy_leaves_unused(checked->policy, row))
            key_warn(check, checked->path, row->key, row->why, row->fix);
    if (host_config_metrics_skipped(&checked->config))
        policy_error_add(&check->warnings, checked->path, 0,
                         "warning: " METRICS_SKIPPED "; " METRICS_SKIPPED_FIX);
}

static void notify_warn(Check *check, const CheckedFile *checked)
{
    const char *fix, *doubt = notify_command_doubt(&checked->config, &fix);
    if (!doubt)
        return;

    Text cause = TEXT_FIXED(512);
    text_addf(&cause, "warning: %s; %s", doubt, fix);
    policy_error_add(&check->warnings, checked->path, 0, cause.data);
}

static void unread_warn(void *userdata, const char *path, const char *why, const char *fix)
{
    Check *check = userdata;
    _cleanup_(text_done) Text cause = { 0 };
    text_addf(&cause, "warning: not read, %s; %s", why, fix);
    policy_error_add(&check->warnings, path, 0, text_string(&cause));
}

typedef struct Warner {
    Check *check;
    const char *path;
} Warner;

static void socket_warn(const char *finding, const char *fix, void *userdata)
{
    const Warner *warner = userdata;
    _cleanup_(text_done) Text cause = { 0 };
    text_addf(&cause, "warning: %s; %s", finding, fix);
    policy_error_add(&warner->check->warnings, warner->path, 0, text_string(&cause));
}

static void file_check(Check *check, const char *path)
{
    CheckedFile checked = { .path = path };
    PolicySource source = { .policy = path, .settings = check->settings, .for_daemon = check->for_daemon };

    int r = streq(basename(path), basename(HOST_CONFIG_FILE))
                ? host_config_read(path, check->for_daemon, &checked.config, &check->errors)
                : policy_load(&source, &checked.policy, &check->errors);
    if (r < 0)
        check->failed = true;
    else
        check->passed[check->n_passed++] = checked;
}

/* Where two policies overlap, the daemon prefers the one whose name sorts first. */
static void overlaps_warn(Check *check)
{
    ARRAY_FOREACH(loser, check->passed, check->n_passed)
        ARRAY_FOREACH(winner, check->passed, check->n_passed) {
            if (!loser->policy || !winner->policy || strcmp(winner->policy->name, loser->policy->name) >= 0 ||
                !policy_matches_overlap(winner->policy, loser->policy))
                continue;

            _cleanup_(text_done) Text cause = { 0 };
            text_addf(&cause,
                      "warning: its [match] overlaps that of %s, which comes first by name and takes what "
                      "both match",
                      winner->path);
            policy_error_add(&check->warnings, loser->path, 0, text_string(&cause));
        }
}

static void matches_check(Check *check, const CheckedFile *checked, Text *out)
{
    _cleanup_(text_done) Text cause = { 0 };
    _cleanup_free_ const Policy **earlier = calloc(check->n_passed, sizeof(Policy *));
    size_t n = 0;
    ARRAY_FOREACH(other, check->passed, check->n_passed)
        if (earlier && other->policy && strcmp(other->policy->name, checked->policy->name) < 0)
            earlier[n++] = other->policy;

    out->cut |= !earlier;
    if (matches_write(checked->policy, earlier, n, check->json, out, &cause) < 0)
        check_fail(check, checked->path, text_string(&cause));
}

static void check_write_matches(Check *check, Text *out)
{
    ARRAY_FOREACH(checked, check->passed, check->n_passed)
        if (checked->policy)
            matches_check(check, checked, out);
}

static void check_write(const Check *check, Text *out)
{
    for (const CheckedFile *checked = check->passed; checked < check->passed + check->n_passed; checked++) {
        text_add(out, checked == check->passed ? "# " : "\n# ");
        text_add_plain(out, checked->path);
        text_add(out, "\n");
        if (checked->policy)
            policy_write(checked->policy, NULL, out);
        else
            host_config_write(&checked->config, out);
    }
}

static void lines_write_json(const char *key, const Text *lines, Text *out)
{
    json_array_begin(out, key);
    for (const char *p = text_string(lines); *p; p += strspn(p, "\n")) {
        size_t n = strcspn(p, "\n");
        _cleanup_free_ char *line = strndup(p, n);
        json_add_string(out, NULL, line);
        p += n;
    }
    json_array_end(out);
}

static void check_write_json(Check *check, Text *out)
{
    const CheckedFile *host = NULL;
    json_object_begin(out, NULL);
    json_array_begin(out, "policies");
    for (const CheckedFile *checked = check->passed; checked < check->passed + check->n_passed; checked++) {
        if (!checked->policy) {
            host = checked;
            continue;
        }
        json_object_begin(out, NULL);
        json_add_string(out, "name", checked->policy->name);
        json_add_string(out, "file", checked->path);
        policy_write_json(checked->policy, out);
        if (check->matches)
            matches_check(check, checked, out);
        json_object_end(out);
    }
    json_array_end(out);

    if (host) {
        json_object_begin(out, "config");
        json_add_string(out, "file", host->path);
        host_config_write_json(&host->config, out);
        json_object_end(out);
    }
    json_add_bool(out, "ok", !check->failed);
    lines_write_json("errors", &check->errors, out);
    lines_write_json("warnings", &check->warnings, out);
    json_object_end(out);
    text_add(out, "\n");
}

static int check_run(Check *check, char *const *operands)
{
    int r = *operands ? 0 : daemon_files_find(check);
    char *const *paths = *operands ? operands : check->daemon_files;
    check->passed = calloc(strv_length(paths) + 1, sizeof(CheckedFile));
    if (r < 0 || !check->passed)
        return -ENOMEM;

    STRV_FOREACH(path, paths)
        file_check(check, *path);
    ARRAY_FOREACH(checked, check->passed, check->n_passed) {
        unused_keys_warn(check, checked);
        if (check->for_daemon && checked->policy)
            socket_advice_visit(checked->policy, socket_warn, &(Warner){ check, checked->path });
        notify_warn(check, checked);
    }
    overlaps_warn(check);
    STRV_FOREACH(path, operands)
        unread_drop_ins_find(*path, unread_warn, check);
    if (!*operands)
        unread_files_find(unread_warn, check);

    _cleanup_(text_done) Text out = { 0 };
    if (check->json)
        check_write_json(check, &out);
    else if (check->matches)
        check_write_matches(check, &out);
    else
        check_write(check, &out);
    if (check->quiet)
        text_clear(&out);
    r = out.cut ? -ENOMEM : fd_write_all(STDOUT_FILENO, out.data, out.length);
    fprintf(stderr, "%s%s", text_string(&check->warnings), text_string(&check->errors));
    return r;
}

static int presets_print(void)
{
    _cleanup_(strv_freep) char **names = NULL;
    _cleanup_(text_done) Text out = { 0 }, cause = { 0 };
    if (preset_names_list(&names) < 0)
        return -ENOMEM;

    STRV_FOREACH(name, names) {
        _cleanup_(document_done) Document document = { 0 };
        int r = preset_find(*name, &document, &cause);
        if (r == -ENOENT) /* a dangling link */
            continue;
        if (r < 0)
            return r;
        text_addf(&out, "%-16s ", *name);
        text_add_plain(&out, r == PRESET_IS_BUILT_IN ? "built in" : document.path);
        text_add(&out, "\n");
    }
    return out.cut ? -ENOMEM : fd_write_all(STDOUT_FILENO, out.data, out.length);
}

int verb_check(int argc, char **argv)
{
    _cleanup_(check_done) Check check = { 0 };
    const Option table[] = {
        { "daemon", 0, NULL,
          "Apply the daemon's rules to the named files too: each needs a [match], and only root may be able "
          "to write it",
          .flag = &check.for_daemon },
        { "matches", 0, NULL, "List the units, containers and processes that each would govern now",
          .flag = &check.matches },
        { "presets", 0, NULL, "Only list the presets, and where each comes from", .flag = &check.presets },
        { "set", 0, "SECTION.KEY=VALUE", "Override a key in each policy, as 'memgov run' does",
          .list = &check.settings },
        { "json", 0, NULL, "Print one object, errors and warnings included", .flag = &check.json },
        { "quiet", 'q', NULL, "Print only errors and warnings", .flag = &check.quiet },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;

    if (check.presets && argc > 2) {
        log_error("--presets takes no file and no other option; see 'memgov check --help'");
        return EXIT_USAGE;
    }

    int r = check.presets ? presets_print() : check_run(&check, argv + optind);
    if (r < 0)
        log_errno(r, "cannot print the policies");
    return r < 0 || check.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
