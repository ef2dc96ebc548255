#include "cmd/ctl/doctor.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/json.h"
#include "base/strv.h"
#include "cmd/ctl/socket-advice.h"
#include "cmd/verbs.h"
#include "linux/init.h"
#include "policy/drop-ins.h"
#include "policy/notify-advice.h"
#include "policy/policy-file.h"

static const Usage usage = {
    "doctor [OPTION...]",
    "Says what this host can enforce, and gives the exact fix for what it cannot. It looks at\n"
    "the kernel, at the init system and its log, at the policies, and at each workload of\n"
    "the daemon. It changes nothing. Run it as the user who will use memgov.",
    "The status is 1 if there is a fault. A note leaves it 0.",
    .operands = OPERANDS_NONE,
};

void doctor_say(Doctor *doctor, const char *topic, Grade grade, const char *fix, const char *format, ...)
{
    static const char *const names[N_GRADES] = { "ok", "note", "fault" };
    static const Style styles[N_GRADES] = { STYLE_PLAIN, STYLE_WARNING, STYLE_ALARM };

    _cleanup_(text_done) Text finding = { 0 };
    va_list arguments;
    va_start(arguments, format);
    text_addv(&finding, format, arguments);
    va_end(arguments);
    doctor->n_faults += grade == GRADE_FAULT;

    if (doctor->json) {
        json_object_begin(&doctor->out, NULL);
        json_add_string(&doctor->out, "topic", topic);
        json_add_string(&doctor->out, "grade", names[grade]);
        json_add_string(&doctor->out, "finding", text_string(&finding));
        json_add_string(&doctor->out, "fix", fix);
        json_object_end(&doctor->out);
        return;
    }

    Text label = TEXT_FIXED(32);
    text_addf(&label, "%-6s%-10s", names[grade], topic);
    layout_wrap(&doctor->layout, styles[grade], label.data, text_string(&finding));
    if (fix)
        layout_wrap(&doctor->layout, STYLE_PLAIN, "           fix: ", fix);
}

static void config_error_report(Doctor *doctor, const char *topic, Text *faults)
{
    doctor_say(doctor, topic, GRADE_FAULT, THEN_RELOAD("correct it until 'memgov check' passes"), "%.*s",
               (int)strcspn(text_string(faults), "\n"), text_string(faults));
}

static void settings_examine(Doctor *doctor)
{
    _cleanup_(text_done) Text faults = { 0 };
    _cleanup_(host_config_done) HostConfig config = { 0 };
    if (host_config_load(HOST_CONFIG_FILE, &config, &faults) < 0) {
        config_error_report(doctor, "settings", &faults);
        return;
    }

    const char *fix, *doubt = notify_command_doubt(&config, &fix);
    if (doubt)
        doctor_say(doctor, "notify", GRADE_NOTE, fix, "%s", doubt);

    const char *file = config.metrics.file;
    if (host_config_metrics_skipped(&config))
        doctor_say(doctor, "metrics", GRADE_NOTE, METRICS_SKIPPED_FIX, METRICS_SKIPPED);
    if (file && access(file, F_OK) == 0)
        doctor_say(doctor, "metrics", GRADE_OK, NULL, "written to %s", file);
    else if (file)
        doctor_say(doctor, "metrics", GRADE_FAULT,
                   init_is_systemd()
                       ? "create its directory, below /var or /run, then: systemctl reload-or-restart memgov"
                       : "create its directory, then: memgov reload",
                   "%s: %s", file, strerror(errno));
}

static void unread_say(void *userdata, const char *path, const char *why, const char *fix)
{
    doctor_say(userdata, "policies", GRADE_NOTE, fix, "%s is not read, %s", path, why);
}

static void socket_note(const char *finding, const char *fix, void *userdata)
{
    doctor_say(userdata, "restarts", GRADE_NOTE, fix, "%s", finding);
}

/* Returns the number of valid policies. */
static size_t policies_examine(Doctor *doctor)
{
    _cleanup_(strv_freep) char **paths = NULL;
    int r = policy_files_list(&paths);
    if (r < 0)
        doctor_say(doctor, "policies", GRADE_FAULT, "memgov check", POLICY_DIRECTORY ": %s", strerror(-r));

    size_t n_good = 0, n = strv_length(paths);
    STRV_FOREACH(path, paths) {
        _cleanup_(text_done) Text faults = { 0 };
        _cleanup_(policy_freep) Policy *policy = NULL;
        if (policy_load(&(PolicySource){ .policy = *path, .for_daemon = true }, &policy, &faults) < 0) {
            config_error_report(doctor, "policies", &faults);
            continue;
        }
        n_good++;
        socket_advice_visit(policy, socket_note, doctor);
    }
    if (r >= 0 && n_good == n)
        doctor_say(doctor, "policies", GRADE_OK, NULL, "%zu in " POLICY_DIRECTORY, n);
    unread_files_find(unread_say, doctor);
    return n_good;
}

/* Returns whether all are minor. */
static bool problems_examine(Doctor *doctor, const char *topic, const char *name, const ProblemList *problems)
{
    bool all_minor = true;
    ARRAY_FOREACH(problem, problems->items, problems->n) {
        doctor_say(doctor, topic, problem->minor ? GRADE_NOTE : GRADE_FAULT, problem->fix, "%s: %s", name,
                   problem->message);
        all_minor &= problem->minor;
    }
    if (problems->n_unlisted > 0)
        doctor_say(doctor, topic, GRADE_FAULT, "memgov why", "%s has %" PRIu64 " more problems", name,
                   problems->n_unlisted);
    return all_minor;
}

static void workload_examine(Doctor *doctor, const WorkloadStatus *workload)
{
    const char *name = workload->name;
    Text resume = TEXT_FIXED(TARGET_MAX + 64);
    text_addf(&resume, "memgov resume %s", name);

    if (workload->paused)
        doctor_say(doctor, "workload", GRADE_NOTE, resume.data, "%s is paused", name);
    if (workload->recycling_paused)
        doctor_say(doctor, "workload", GRADE_FAULT, resume.data,
                   "%s recycles no worker, since replacements did not come, and may need a restart to get "
                   "its workers back; see 'memgov why %s'",
                   name, name);

    bool sound = problems_examine(doctor, "workload", name, &workload->problems) &&
                 !workload->recycling_paused && !streq(workload->state, "no-workers");

    if (streq(workload->state, "empty"))
        doctor_say(doctor, "workload", GRADE_NOTE, "start it, or see 'memgov check --matches'",
                   "%s matches nothing that is running", name);
    else if (workload->observing)
        doctor_say(doctor, "workload", GRADE_NOTE, THEN_RELOAD("set mode = enforce in its policy"),
                   "%s is only observed", name);
    else if (sound)
        doctor_say(doctor, "workload", GRADE_OK, NULL, "%s is governed, with %" PRIu64 " worker%s", name,
                   workload->n_workers, workload->n_workers == 1 ? "" : "s");
}

static void daemon_examine(Doctor *doctor, size_t n_policies)
{
    _cleanup_(status_reply_done) StatusReply reply = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    int r = status_reply_take(&reply, CONTROL_SOCKET, "", 0, &cause);
    if (r == -ECONNREFUSED && n_policies == 0)
        doctor_say(doctor, "daemon", GRADE_OK, NULL, "not running, and 'memgov run' needs none");
    else if (r == -ECONNREFUSED)
        doctor_say(doctor, "daemon", GRADE_FAULT,
                   init_is_systemd() ? "systemctl enable --now memgov" : init_start_command(),
                   "not running, so no policy is in force");
    else if (startswith(text_string(&cause), "too many"))
        doctor_say(doctor, "daemon", GRADE_NOTE, "ask again, or as root", "running, but it says: %s",
                   cause.data);
    else if (r < 0)
        doctor_say(doctor, "daemon", GRADE_FAULT, init_restart_command(), "%s", text_string(&cause));
    else if (reply.status.n_workloads < n_policies)
        doctor_say(doctor, "daemon", GRADE_FAULT, WITH_RELOAD("", "; if that is not enough: memgov why"),
                   "running, with only %zu of %zu policies in force", reply.status.n_workloads, n_policies);
    else
        doctor_say(doctor, "daemon", GRADE_OK, NULL, "running");

    problems_examine(doctor, "daemon", "memgov", &reply.status.problems);
    ARRAY_FOREACH(workload, reply.status.workloads, reply.status.n_workloads)
        workload_examine(doctor, workload);
}

static void doctor_done(Doctor *doctor)
{
    text_done(&doctor->out);
    layout_done(&doctor->layout);
}

int verb_doctor(int argc, char **argv)
{
    bool json = false;
    const Option table[] = {
        { "json", 0, NULL, "Print one object", .flag = &json },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;

    _cleanup_(doctor_done) Doctor doctor = { .json = json, .layout = layout_for_stdout() };
    json_object_begin(&doctor.out, NULL);
    json_array_begin(&doctor.out, "findings");
    doctor_examine_host(&doctor);
    daemon_examine(&doctor, policies_examine(&doctor));
    settings_examine(&doctor);
    json_array_end(&doctor.out);
    json_add_bool(&doctor.out, "ok", doctor.n_faults == 0);
    json_object_end(&doctor.out);
    text_add(&doctor.out, "\n");

    status = json ? text_print(&doctor.out) : layout_print(&doctor.layout);
    return doctor.n_faults > 0 ? EXIT_FAILURE : status;
}
