/* Runs the commands that a policy names (hooks): sets their environment and reads their exit statuses. */
#include <inttypes.h>

#include "base/strv.h"
#include "engine/workload.h"
#include "linux/file.h"

int hook_variable_add(char ***variables, const char *format, ...)
{
    Text text = TEXT_FIXED(512);
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    return strv_add(variables, text.data);
}

int hook_variables_make_for(const Workload *workload, const Decision *facts, pid_t pid, const char *name,
                            char ***ret)
{
    const char *unit =
        facts->worker && facts->worker->unit ? facts->worker->unit : workload->policy->match.pool;
    const char *at = unit ? strchr(unit, '@') : NULL, *dot = at ? strrchr(at, '.') : NULL;

    int r = hook_variable_add(ret, "MEMGOV_WORKLOAD=%s", workload->policy->name);
    r |= hook_variable_add(ret, "MEMGOV_REASON=%s", reason_code(facts->reason));
    r |= hook_variable_add(ret, "MEMGOV_BYTES=%" PRIu64, facts->bytes);
    ACTIVE_WORKER_FOREACH(worker, &workload->governor)
        if (worker->is_command ? !worker_was_told(worker) && !worker->recycle.starting
                               : worker->is_leader && worker->pid > 0)
            r |= hook_variable_add(ret, "MEMGOV_LEADER_PID=%d", worker->pid);
    if (unit)
        r |= hook_variable_add(ret, "MEMGOV_UNIT=%s", unit);
    if (facts->worker && facts->worker->container)
        r |= hook_variable_add(ret, "MEMGOV_CONTAINER=%s", facts->worker->container);
    if (dot)
        r |= hook_variable_add(ret, "MEMGOV_INSTANCE=%.*s", (int)(dot - at - 1), at + 1);

    if (!facts->worker) {
        r |= hook_variable_add(ret, "MEMGOV_FROM=%u", facts->from);
        r |= hook_variable_add(ret, "MEMGOV_TO=%u", facts->to);
    } else if (pid > 0) { /* `kill 0` would hit the hook's whole group */
        r |= hook_variable_add(ret, "MEMGOV_PID=%d", pid);
        r |= hook_variable_add(ret, "MEMGOV_NAME=%s", name);
    }
    return r != 0 ? -ENOMEM : 0;
}

int hook_variables_make(const Workload *workload, const Decision *facts, char ***ret)
{
    const Worker *worker = facts->worker;
    return hook_variables_make_for(workload, facts, worker ? worker->pid : 0, worker ? worker->name : "",
                                   ret);
}

static int hook_run(Workload *workload, char *const *argv, const Decision *facts, ChildHandler handler,
                    void *userdata)
{
    _cleanup_(strv_freep) char **variables = NULL;
    int r = argv ? hook_variables_make(workload, facts, &variables) : -ENOENT;
    if (r < 0)
        return r;
    return hook_start(&workload->engine->children, argv, variables,
                      workload->policy->recycle.hook_timeout_usec, handler, userdata);
}

void hook_end_describe(int status, Text *out)
{
    if (status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND)
        status = status == EXIT_NOT_FOUND ? -ENOENT : -EACCES;
    if (status < 0)
        text_addf(out, "cannot start: %s", strerror(-status));
    else
        text_addf(out, "ended with status %d", status);
}

static void hook_warn(Workload *workload, const char *key, int status)
{
    if (status == -ETIMEDOUT)
        workload_warn_ratelimited(workload, REASON_HOOK_FAILED, 0,
                                  "%s was killed after %s (recycle.hook_timeout)", key,
                                  format_time(workload->policy->recycle.hook_timeout_usec).text);
    else if (status < 0 || status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND)
        workload_warn_ratelimited(workload, REASON_HOOK_FAILED,
                                  status < 0 ? status : (status == EXIT_NOT_FOUND ? -ENOENT : -EACCES),
                                  "%s cannot start", key);
    else
        workload_warn_ratelimited(workload, REASON_HOOK_FAILED, 0, "%s failed with status %d", key, status);
}

static void on_answer(int status, void *userdata)
{
    static const char *const keys[] = {
        [QUESTION_BUSY] = "recycle.busy_command",
        [QUESTION_BEFORE] = "recycle.before_command",
        [QUESTION_READY] = "recycle.ready_command",
    };
    Member *member = userdata;
    Question asked = member->asked;
    member->asked = QUESTION_NONE;

    bool unanswered = status < 0 || status >= EXIT_CANNOT_RUN;
    if (unanswered || (asked == QUESTION_BEFORE && status != 0))
        hook_warn(member->workload, keys[asked], status);

    /* If busy_command cannot run or times out, the worker counts as busy, so that no work is lost. */
    if (member->worker.want.question == asked)
        worker_answer(&member->worker, status == 0 || (asked == QUESTION_BUSY && unanswered), now_usec());
    workload_wake(member->workload);
}

void member_ask(Member *member)
{
    const Policy *policy = member->workload->policy;
    char *const *const commands[] = {
        [QUESTION_BUSY] = policy->recycle.busy_command,
        [QUESTION_BEFORE] = policy->recycle.before_command,
        [QUESTION_READY] = policy->recycle.ready_command,
    };
    Worker *worker = &member->worker;
    if (member->asked != QUESTION_NONE)
        return;

    member->asked = worker->want.question;
    Decision facts = { .worker = worker, .reason = worker->recycle.cause, .bytes = worker->sample.weight };
    int r = hook_run(member->workload, commands[member->asked], &facts, on_answer, member);
    if (r < 0)
        on_answer(r, member);
}

static void on_recycle_command(int status, void *userdata)
{
    Member *member = userdata;
    if (status == 0 || member->worker.sample.top_gone)
        return;

    hook_warn(member->workload, "recycle.command", status);
    recycle_failed(&member->workload->governor, member->worker.pid, member->worker.identity);
    workload_wake(member->workload);
}

int member_run_recycle_command(Member *member, const Decision *decision)
{
    return hook_run(member->workload, member->workload->policy->recycle.command, decision, on_recycle_command,
                    member);
}

static void on_throttle_command(int status, void *userdata)
{
    if (status != 0)
        hook_warn(userdata, "the throttle command", status);
}

int workload_run_throttle_command(Workload *workload, const Decision *decision)
{
    const Policy *policy = workload->policy;
    char *const *argv =
        decision->action == ACTION_THROTTLE ? policy->throttle.down_command : policy->throttle.up_command;
    return hook_run(workload, argv, decision, on_throttle_command, workload);
}
