#include "engine/engine.h"

#include <fcntl.h>
#include <malloc.h>

#include "engine/dismantle.h"
#include "engine/workload.h"
#include "linux/file.h"

int engine_init(Engine *engine)
{
    /* Thread-pool tasks are short, and a malloc arena for each thread would keep its memory afterwards. */
    mallopt(M_ARENA_MAX, 1);

    int r = sd_event_new(&engine->event);
    if (r >= 0)
        r = children_init(&engine->children, engine->event);
    if (r >= 0)
        r = thread_pool_new(engine->event, &engine->threads);
    if (r >= 0)
        r = bus_init(&engine->bus, engine->event);
    if (r >= 0)
        output_open(&engine->output, engine->event);
    return r;
}

void engine_done(Engine *engine)
{
    LIST_FOREACH(workload, engine->workloads)
        workload_free(workload);
    while (engine->n_regrows > 0 && sd_event_run(engine->event, NEVER) >= 0)
        continue;
    dismantles_finish(engine);
    events_file_close(&engine->output.file, engine->event);

    notifier_done(engine);
    problems_free(engine->problems);
    pressure_socket_free(engine->pressure_socket);
    guardian_stop(engine->guardian);
    proc_events_close(&engine->proc_events);
    bus_done(&engine->bus);
    thread_pool_free(engine->threads);
    children_done(&engine->children);
    output_close(&engine->output);
    sd_event_unref(engine->event);
    *engine = (Engine){ 0 };
}

static void on_proc_event(const ProcEvent *proc_event, void *userdata)
{
    Engine *engine = userdata;
    LIST_FOREACH(workload, engine->workloads)
        if (workload->source && workload->source->proc_event)
            workload->source->proc_event(workload, proc_event);
}

void engine_enable_proc_events(Engine *engine)
{
    if (engine->proc_events_tried)
        return;

    engine->proc_events_tried = true;
    engine->proc_events = (ProcEvents){ .handler = on_proc_event, .userdata = engine };
    proc_events_open(&engine->proc_events, engine->event);
}

int engine_on_signal(Engine *engine, int signal, sd_event_signal_handler_t handler, void *userdata)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return sd_event_add_signal(engine->event, NULL, signal, handler, userdata);
}

int engine_watch_fd(Engine *engine, int fd, uint32_t events, sd_event_io_handler_t handler, void *userdata,
                    sd_event_source **ret)
{
    int r = fd < 0 ? fd : sd_event_add_io(engine->event, ret, fd, events, handler, userdata);
    if (r < 0)
        fd_close(fd);
    return r < 0 ? r : sd_event_source_set_io_fd_own(*ret, true);
}

int engine_watch_file(Engine *engine, CgroupPath file, sd_event_io_handler_t handler, void *userdata,
                      sd_event_source **ret)
{
    int fd = open(file.text, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : engine_watch_fd(engine, fd, EPOLLPRI, handler, userdata, ret);
}

/* Reading clears EPOLLPRI, except in a removed cgroup, whose file would wake the loop for ever. */
int watched_file_read(sd_event_source *source, char *text, size_t size)
{
    int r = fd_read_small(sd_event_source_get_io_fd(source), text, size);
    if (r == -ENODEV)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    return r;
}

void engine_report(Engine *engine, const char *workload, const Decision *decision)
{
    Event event = { .time_usec = wall_clock_usec(), .workload = workload, .decision = decision };
    output_write(&engine->output, &event);
    notifier_note(engine, NULL, &event);
}

void engine_report_faults(Engine *engine, const char *workload, char *faults, const char *outcome)
{
    for (char *line; (line = strsep(&faults, "\n")) && *line;) {
        Text text = TEXT_FIXED(EVENT_SENTENCE_SIZE);
        text_add(&text, line);
        if (outcome)
            text_addf(&text, " (%s)", outcome);
        engine_report(engine, workload, &(Decision){ ACTION_WARN, REASON_BAD_POLICY, .detail = text.data });
    }
}

void engine_report_unread(void *engine, const char *path, const char *why, const char *fix)
{
    Text text = TEXT_FIXED(EVENT_SENTENCE_SIZE);
    text_addf(&text, "%s is not read, %s; %s", path, why, fix);
    engine_report(engine, "memgov", &(Decision){ ACTION_WARN, REASON_NOT_READ, .detail = text.data });
}

void engine_raise(Engine *engine, const Problem *problem)
{
    const Problem *old = problems_find(engine->problems, problem->reason, problem->key);
    if (!old || !streq(old->message, problem->message)) {
        Text text = TEXT_FIXED(EVENT_SENTENCE_SIZE);
        text_addf(&text, "%s; %s", problem->message, problem->fix);
        engine_report(engine, "memgov", &(Decision){ ACTION_WARN, problem->reason, .detail = text.data });
    }
    problems_put(&engine->problems, problem);
}

Workload *engine_find(const Engine *engine, const char *name)
{
    LIST_FOREACH(workload, engine->workloads)
        if (streq(workload->policy->name, name))
            return workload;
    return NULL;
}
