/* memgov reload: has the daemon read its policies again, and waits until it has. */
#include <signal.h>

#include "cmd/ctl/client.h"
#include "cmd/verbs.h"
#include "linux/init.h"
#include "linux/log.h"

static const Usage usage = {
    "reload",
    "Has the daemon read its policies and settings again, and returns once it has.\n"
    "This is what 'systemctl reload memgov' runs.",
    "It needs root.",
    .operands = OPERANDS_NONE,
};

static void bad_policies_print(const ProblemList *problems)
{
    ARRAY_FOREACH(problem, problems->items, problems->n) {
        if (!streq(problem->reason, reason_code(REASON_BAD_POLICY)))
            continue;
        Text text = TEXT_FIXED(1024);
        text_add_plain(&text, problem->message);
        log_error("%s; 'memgov check' names each error", text.data);
    }
}

int verb_reload(int argc, char **argv)
{
    int status = options_parse(&usage, (const Option[]){ { 0 } }, argc, argv);
    if (status >= 0)
        return status;

    int r = daemon_signal(SIGHUP);
    if (r == -ESRCH)
        log_error("the daemon is not running; '%s' starts it", init_start_command());
    else if (r < 0)
        log_errno(r, "cannot signal the daemon (that needs root)");
    if (r < 0)
        return EXIT_FAILURE;

    /* The daemon serves its socket at a lower priority than signals, so any answer comes after the reload. */
    _cleanup_(status_reply_done) StatusReply reply = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    r = status_reply_take(&reply, CONTROL_SOCKET, "", 0, &cause);
    bad_policies_print(&reply.status.problems);
    ARRAY_FOREACH(workload, reply.status.workloads, reply.status.n_workloads)
        bad_policies_print(&workload->problems);
    if (r >= 0 || r == -EINVAL)
        return EXIT_SUCCESS;

    /* The daemon also governs without its socket, and then there is nothing to wait on. */
    log_error("the daemon has the request, but did not confirm the reload: %s", strerror(-r));
    return r == -ECONNREFUSED && daemon_is_running() ? EXIT_SUCCESS : EXIT_FAILURE;
}
