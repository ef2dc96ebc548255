/* Pending signals of one kind merge, so each worker must have been forked before the next is asked for. */
#include "engine/regrow.h"

#include "base/strv.h"
#include "linux/file.h"
#include "linux/timer.h"

#define POLL_USEC MSEC(50)
#define FORK_WAIT_USEC SECONDS(15)
/* Less than the 90 s that systemd gives the daemon to stop. */
#define TOTAL_USEC SECONDS(60)

typedef struct Regrow {
    Engine *engine;
    char workload[NAME_MAX + 1];
    sd_event_source *timer;
    unsigned n_missing, n_added;
    uint64_t end_usec;

    pid_t master;
    uint64_t start_ticks;
    int signal;
    uint64_t signal_usec; /* of the signal that awaits its fork, or 0 */
    pid_t last_pid;       /* the newest PID at that time */

    char **command; /* or NULL, for signals */
    uint64_t hook_timeout_usec;
    char **variables[]; /* for each run of the command */
} Regrow;

static void regrow_free(Regrow *regrow)
{
    regrow->engine->n_regrows--;
    sd_event_source_disable_unref(regrow->timer);
    strv_free(regrow->command);
    ARRAY_FOREACH(variables, regrow->variables, regrow->n_missing)
        strv_free(*variables);
    free(regrow);
}

static void regrow_give_up(Regrow *regrow, const char *why)
{
    unsigned n = regrow->n_missing - regrow->n_added;
    Text text = TEXT_FIXED(256);
    text_addf(&text, "the pool stays %u worker%s short until the server is reloaded: %s", n,
              n == 1 ? "" : "s", why);
    engine_report(regrow->engine, regrow->workload,
                  &(Decision){ ACTION_WARN, REASON_FAILED, .detail = text.data });
    regrow_free(regrow);
}

static bool master_has_forked(const Regrow *regrow)
{
    /* PIDs are allocated in rising order, until they wrap. */
    pid_t last = proc_last_pid();
    for (pid_t pid = regrow->last_pid <= last ? regrow->last_pid + 1 : 1; pid <= last; pid++) {
        ProcStat stat;
        if (proc_stat_read(pid, &stat) == 0 && stat.ppid == regrow->master)
            return true;
    }
    return false;
}

static void on_command(int status, void *userdata)
{
    Regrow *regrow = userdata;
    if (status != 0) {
        regrow_give_up(regrow, "throttle.up_command failed");
        return;
    }
    regrow->n_added++;
    timer_arm(regrow->timer, 0);
}

static int worker_request(Regrow *regrow, uint64_t now)
{
    if (regrow->command)
        return hook_start(&regrow->engine->children, regrow->command, regrow->variables[regrow->n_added],
                          MIN(regrow->hook_timeout_usec, regrow->end_usec - now), on_command, regrow);

    regrow->last_pid = proc_last_pid();
    regrow->signal_usec = now;
    timer_arm(regrow->timer, now + POLL_USEC);
    return process_signal(regrow->master, regrow->start_ticks, -1, regrow->signal);
}

static int on_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Regrow *regrow = userdata;
    uint64_t now = now_usec();
    if (regrow->signal_usec > 0 && master_has_forked(regrow)) {
        regrow->signal_usec = 0;
        regrow->n_added++;
    }

    bool master_gone = process_signal(regrow->master, regrow->start_ticks, -1, 0) == -ESRCH;
    if (regrow->n_added == regrow->n_missing || master_gone) {
        regrow_free(regrow);
    } else if (now >= regrow->end_usec ||
               (regrow->signal_usec > 0 && now >= regrow->signal_usec + FORK_WAIT_USEC)) {
        regrow_give_up(regrow, "it did not grow in time");
    } else if (regrow->signal_usec > 0) {
        timer_arm(regrow->timer, now + POLL_USEC);
    } else {
        int r = worker_request(regrow, now);
        if (r < 0)
            regrow_give_up(regrow, strerror(-r));
    }
    return 0;
}

static int command_prepare(Regrow *regrow, const Workload *workload)
{
    int r = 0;
    STRV_FOREACH(argument, workload->policy->throttle.up_command)
        r = r < 0 ? r : strv_add(&regrow->command, *argument);

    unsigned size = resize_full_size(&workload->governor) - regrow->n_missing;
    for (unsigned i = 0; i < regrow->n_missing && r >= 0; i++)
        r = hook_variables_make(workload,
                                &(Decision){ .reason = REASON_STOPPED, .from = size + i, .to = size + i + 1 },
                                &regrow->variables[i]);
    return r;
}

int regrow_start(Workload *workload, pid_t master, uint64_t start_ticks, unsigned n_missing)
{
    const Policy *policy = workload->policy;
    Regrow *regrow = calloc(1, sizeof(Regrow) + n_missing * sizeof(char **));
    if (!regrow)
        return -ENOMEM;

    *regrow = (Regrow){
        .engine = workload->engine,
        .n_missing = n_missing,
        .end_usec = now_usec() + TOTAL_USEC,
        .master = master,
        .start_ticks = start_ticks,
        .signal = policy->throttle.up_signal,
        .hook_timeout_usec = policy->recycle.hook_timeout_usec,
    };
    string_copy(regrow->workload, sizeof(regrow->workload), policy->name);
    regrow->engine->n_regrows++;

    int r = timer_new(regrow->engine->event, on_timer, regrow, &regrow->timer);
    if (r >= 0 && policy->throttle.method == THROTTLE_COMMAND)
        r = command_prepare(regrow, workload);
    if (r < 0)
        regrow_free(regrow);
    else
        timer_arm(regrow->timer, 0);
    return r;
}
