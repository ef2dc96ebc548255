/* memgov daemon: loads the policies and host settings, and runs the event loop until it is stopped. */
#include <fcntl.h>
#include <systemd/sd-daemon.h>

#include "cmd/options.h"
#include "cmd/service/history.h"
#include "cmd/service/metrics.h"
#include "cmd/service/priority/oom-score.h"
#include "cmd/service/priority/priority.h"
#include "cmd/service/reload.h"
#include "cmd/service/reserve.h"
#include "cmd/verbs.h"
#include "control/serve.h"
#include "control/server.h"
#include "control/socket.h"
#include "engine/state-file.h"
#include "linux/cgroup/trim.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/log.h"
#include "linux/own-memory.h"
#include "policy/policy-file.h"

static const Usage usage = {
    "daemon",
    "Governs every workload in " POLICY_DIRECTORY ", with the host's settings from\n" HOST_CONFIG_FILE
    ". SIGHUP reloads them. It stays in the foreground.\n"
    "This is what memgov.service and the init scripts run.",
    .operands = OPERANDS_NONE,
};

typedef struct Daemon {
    Engine engine;
    HostConfig config;
    Reloader reloader;
    Reserve reserve;
    Shedder shedder;
    Control control;
    Metrics metrics;
    History history;
    bool stopping;
} Daemon;

static void daemon_done(Daemon *daemon)
{
    control_close(&daemon->control);
    reloader_done(&daemon->reloader);
    history_finish(&daemon->history);
    metrics_done(&daemon->metrics);
    reserve_done(&daemon->reserve);
    shedder_done(&daemon->shedder);
    engine_done(&daemon->engine);
    host_config_done(&daemon->config);
}

static void on_events_written(EventsFile *file, int error)
{
    Engine *engine = CONTAINER_OF(file, Engine, output.file);
    if (error >= 0) {
        problems_remove(&engine->problems, REASON_FAILED, "events.file");
        return;
    }

    Text text = TEXT_FIXED(512);
    text_addf(&text, "cannot write %s, so 'memgov why' misses events: %s", file->path,
              error == -EINVAL || error == -ELOOP ? "it is a link, or not a regular file" : strerror(-error));
    engine_raise(engine, &(Problem){ REASON_FAILED, "events.file",
                                     "set events.file in " HOST_CONFIG_FILE " to a place that can be written",
                                     .minor = true, .message = text.data });
}

static void events_file_configure(Engine *engine, const HostConfig *config)
{
    EventsFile *file = &engine->output.file;
    file->threads = engine->threads;
    file->written = on_events_written;
    problems_remove(&engine->problems, REASON_FAILED, "events.file");
    int r = events_file_set(file, host_config_events_file(config), config->events.size);
    if (r < 0)
        log_errno(r, "cannot keep a file of events");
}

static void config_load(Daemon *daemon)
{
    _cleanup_(text_done) Text faults = { 0 };
    HostConfig config;
    int r = host_config_load(HOST_CONFIG_FILE, &config, &faults);
    if (r >= 0) {
        host_config_done(&daemon->config);
        daemon->config = config;
    }
    events_file_configure(&daemon->engine, &daemon->config);
    if (notifier_configure(&daemon->engine, &daemon->config) < 0)
        log_error("cannot set up notify.command");
    if (r >= 0) {
        problems_remove(&daemon->engine.problems, REASON_BAD_POLICY, HOST_CONFIG_FILE);
        return;
    }

    engine_report_faults(&daemon->engine, "memgov", faults.data, NULL);
    problems_put(&daemon->engine.problems,
                 &(Problem){ REASON_BAD_POLICY, HOST_CONFIG_FILE, FIX_BY_CHECK, .detail = faults.data,
                             .message = HOST_CONFIG_FILE " cannot be loaded, so it is not in force" });
}

static void on_policies_loaded(Reloader *reloader)
{
    Daemon *daemon = CONTAINER_OF(reloader, Daemon, reloader);
    history_configure(&daemon->history, &daemon->engine, &daemon->config);
    workloads_restore_state(reloader->engine);
    priorities_configure(reloader->engine);
    shedder_configure(&daemon->shedder, daemon->reserve.bytes);
    own_memory_trim();
    sd_notify(0, "READY=1");
}

static void daemon_load(Daemon *daemon)
{
    config_load(daemon);
    int r = reserve_set(&daemon->reserve, &daemon->engine, &daemon->shedder, daemon->config.host.reserve);
    if (r < 0)
        log_errno(r, "cannot watch the host's reserve");
    metrics_configure(&daemon->metrics, &daemon->engine, &daemon->config);
    workloads_reload(&daemon->reloader);
}

static int on_reload(_unused_ sd_event_source *source, _unused_ const struct signalfd_siginfo *info,
                     void *userdata)
{
    Daemon *daemon = userdata;
    if (daemon->stopping)
        return 0;

    sd_notify(0, "RELOADING=1");
    daemon_load(daemon);
    return 0;
}

static int on_stop(_unused_ sd_event_source *source, _unused_ const struct signalfd_siginfo *info,
                   void *userdata)
{
    Daemon *daemon = userdata;
    daemon->stopping = true;
    return 0;
}

/* A failure is only logged: the daemon can govern without its control socket. */
static void control_start(Daemon *daemon)
{
    int r = control_open(&daemon->control, &daemon->engine, CONTROL_SOCKET, true);
    daemon->control.history = (HistoryHook){ history_add_tail, &daemon->history };
    if (r < 0) {
        Text text = TEXT_FIXED(256);
        text_addf(&text, "cannot listen on " CONTROL_SOCKET ": %s", strerror(-r));
        engine_report(&daemon->engine, "memgov",
                      &(Decision){ ACTION_WARN, REASON_FAILED, .detail = text.data });
    }
}

/* What systemd does for memgov.service. */
static void process_prepare(void)
{
    /* The guardian inherits this, and hooks do not. */
    file_write_small(AT_FDCWD, "/proc/self/oom_score_adj", "-1000");
    /* A shell's background job ignores these, and so would every service that a hook starts. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
}

static int daemon_run(Daemon *daemon)
{
    if (!init_is_systemd())
        process_prepare();

    Engine *engine = &daemon->engine;
    int r = engine_init(engine);
    if (r >= 0)
        r = guardian_new(&engine->children, engine->event, &engine->guardian);
    if (r >= 0)
        r = guardian_start(engine->guardian);
    if (r >= 0)
        r = engine_on_signal(engine, SIGHUP, on_reload, daemon);
    if (r >= 0)
        r = engine_on_signal(engine, SIGTERM, on_stop, daemon);
    if (r >= 0)
        r = engine_on_signal(engine, SIGINT, on_stop, daemon);
    if (r >= 0)
        r = reloader_init(&daemon->reloader, engine, on_policies_loaded);
    if (r >= 0)
        r = shedder_init(&daemon->shedder, engine);
    if (r >= 0)
        r = sd_event_set_watchdog(engine->event, true);
    if (r < 0)
        return r;

    libraries_unmap_clean();
    own_huge_pages_disable(&engine->children);
    own_memory_lock();
    engine->is_daemon = true;
    engine->output.verbosity = VERBOSITY_VERBOSE;
    if (!init_is_systemd())
        output_use_syslog(&engine->output, engine->event);
    control_start(daemon);
    oom_scores_release();
    relief_connections_adopt(engine);
    daemon_load(daemon);

    while (!daemon->stopping && (r >= 0 || r == -ENOMEM))
        r = sd_event_run(engine->event, NEVER);
    daemon->stopping = true;
    sd_notify(0, "STOPPING=1");
    return r;
}

int verb_daemon(int argc, char **argv)
{
    int status = options_parse(&usage, (const Option[]){ { 0 } }, argc, argv);
    if (status >= 0)
        return status;

    _cleanup_close_ int lock = daemon_lock_take();
    if (lock == -EBUSY)
        log_error("another memgov daemon is running");
    else if (lock < 0)
        log_errno(lock, "cannot open " DAEMON_LOCK " (the daemon needs root)");
    if (lock < 0)
        return EXIT_FAILURE;

    _cleanup_(daemon_done) Daemon daemon = { .config = host_config_defaults };
    int r = daemon_run(&daemon);
    if (r < 0)
        log_errno(r, "the event loop failed");
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
