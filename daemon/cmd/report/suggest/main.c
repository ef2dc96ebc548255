/* memgov suggest: prints a policy that fits a recorded run, or the limits that fit a workload's history. */
#include <unistd.h>

#include "cmd/options.h"
#include "cmd/report/history/history-read.h"
#include "cmd/report/recording/program-name.h"
#include "cmd/report/recording/recording-file.h"
#include "cmd/report/suggest/suggestion-write.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"
#include "policy/policy-file.h"
#include "policy/preset.h"

static const Usage usage = {
    "suggest [OPTION...] FILE|WORKLOAD|UNIT",
    "Prints a policy that fits a run recorded with 'memgov run --record FILE': its preset,\n"
    "a budget and, where workers can be recycled, a limit for each. Comments give the reasons.\n"
    "FILE may be - for standard input. For a workload or a unit, the limits come from the\n"
    "daemon's history.",
    "Example: memgov suggest plan.rec >plan.ini && memgov run --policy plan.ini -- tofu plan",
    .operands = OPERANDS_ANY,
};

/* The name comes from an untrusted recording, so refuse anything that could be a path. */
static Policy *preset_load(const char *name)
{
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return NULL;

    Text setting = TEXT_FIXED(PROGRAM_NAME_SIZE + 32);
    text_addf(&setting, "workload.preset=%s", name);

    _cleanup_(text_done) Text error = { 0 };
    PolicySource source = { .name = name, .settings = (char *[]){ setting.data, NULL } };
    Policy *policy = NULL;
    return policy_load(&source, &policy, &error) >= 0 ? policy : NULL;
}

/* The preset that the run used, or else the preset named after its command, or NULL. */
static Policy *preset_for(const Profile *profile)
{
    const RunFacts *facts = &profile->facts;
    if (*facts->preset || profile->is_history)
        return preset_load(facts->preset);

    char program[PROGRAM_NAME_SIZE];
    string_copy(program, program_name_length(facts->command) + 1, facts->command);
    return preset_load(preset_for_program(program) ?: program);
}

static int suggest(const char *path, const HistoryQuery *query, bool json)
{
    _cleanup_(profile_freep) Profile *profile = NULL;
    int r = operand_is_recording(path, query) ? recording_load(path, &profile)
                                              : history_load(query, path, &profile);
    if (r < 0)
        return r;
    if (profile->peak == 0) {
        log_error("%s: it holds no measurement", path);
        return -ENODATA;
    }

    _cleanup_(policy_freep) Policy *preset = preset_for(profile);
    _cleanup_(text_done) Text out = { 0 };
    Suggestion suggestion = suggestion_make(profile);
    (json ? suggestion_write_json : suggestion_write_policy)(&out, &suggestion, profile,
                                                             preset ? preset : &policy_defaults);
    r = out.cut ? -ENOMEM : fd_write_all(STDOUT_FILENO, out.data, out.length);
    return r < 0 ? log_errno(r, "cannot write the policy") : 0;
}

int verb_suggest(int argc, char **argv)
{
    bool json = false;
    HistoryQuery query = { 0 };
    const Option table[] = {
        OPTION_SINCE(&query),
        OPTION_DIRECTORY(&query),
        { "json", 0, NULL, "Print the figures and the policy as JSON", .flag = &json },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;
    if (argc - optind != 1)
        return usage_error(argv[0], "suggest takes one recording, workload or unit");
    if (operand_is_recording(argv[optind], &query) && history_query_is_set(&query))
        return usage_error(argv[0], HISTORY_OPTIONS_MISPLACED);
    return suggest(argv[optind], &query, json) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
