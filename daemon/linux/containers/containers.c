/* Follows an engine: opens its stream of events, lists its containers, and inspects each that has changed. */
#include "linux/containers/containers.h"

#include "linux/cgroup/cgroup.h"
#include "linux/file.h"
#include "linux/timer.h"

#define RETRY_MIN_USEC SECONDS(1)
#define RETRY_MAX_USEC SECONDS(5)
/* A hung engine sends no events, and neither does Podman with events_logger = "none". */
#define LISTING_INTERVAL_USEC SECONDS(30)

/* filters={"type":["container"],"event":["start","die","died","kill","oom","rename","pause","unpause"]} */
#define EVENTS_TARGET                                                                                      \
    "/events?filters=%7B%22type%22:%5B%22container%22%5D,%22event%22:%5B%22start%22,%22die%22,%22died%22," \
    "%22kill%22,%22oom%22,%22rename%22,%22pause%22,%22unpause%22%5D%7D"

static void engine_query(ContainerEngine *engine);

static void users_tell(Containers *containers)
{
    LIST_FOREACH(user, containers->users)
        user->changed(user);
}

static Container *container_find(const ContainerEngine *engine, const char *id)
{
    LIST_FOREACH(container, engine->containers->running)
        if (container->engine == engine && streq(container->state.id, id))
            return container;
    return NULL;
}

static void container_free(Containers *containers, Container *container)
{
    LIST_REMOVE(containers->running, container);
    containers->n_running--;
    free(container);
}

bool container_is_alive(const Container *container)
{
    return process_check(container->state.pid, container->start_ticks) != -ESRCH;
}

static void containers_drop_ended(ContainerEngine *engine)
{
    LIST_FOREACH(container, engine->containers->running)
        if (container->engine == engine && !container_is_alive(container))
            container_free(engine->containers, container);
}

/* The cgroup's name proves that the PID is still the container's, and means the same in this namespace. */
static int container_add(ContainerEngine *engine, const ContainerState *state)
{
    Containers *containers = engine->containers;
    ProcStat stat;
    CgroupPath path = { "" };
    int r = state->pid > 0 ? proc_stat_read(state->pid, &stat) : -ESRCH;
    if (r < 0 || stat.dead)
        return r == -ESRCH ? 0 : r;
    if (containers->n_running >= CONTAINERS_MAX)
        return -E2BIG;

    proc_cgroup_read(state->pid, "", path.text, sizeof(path.text));
    size_t size = container_cgroup_length(path.text, state->id) + 1;
    Container *container = malloc(sizeof(Container) + size);
    if (!container)
        return -ENOMEM;
    *container = (Container){ .engine = engine, .state = *state, .start_ticks = stat.start_ticks };
    string_copy(container->cgroup, size, path.text);
    LIST_PREPEND(containers->running, container);
    containers->n_running++;
    return 0;
}

static void engine_hang_up(ContainerEngine *engine)
{
    http_call_cancel(&engine->events);
    http_call_cancel(&engine->query);
    free(TAKE_PTR(engine->stale));
    engine->n_stale = engine->stale_capacity = 0;
}

static void engine_fail(ContainerEngine *engine, int fault)
{
    bool is_news = !engine->settled || fault != engine->fault;
    size_t n_before = engine->containers->n_running;
    engine_hang_up(engine);
    containers_drop_ended(engine);

    engine->fault = fault;
    engine->settled = true;
    engine->retry_usec = CLAMP(2 * engine->retry_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
    timer_arm(engine->timer, now_usec() + engine->retry_usec);
    if (is_news || engine->containers->n_running != n_before)
        users_tell(engine->containers);
}

static int stale_add(ContainerEngine *engine, const char *id)
{
    /* The answer about the first may be on its way already, and so be out of date. */
    for (size_t i = 1; i < engine->n_stale; i++)
        if (streq(engine->stale[i], id))
            return 0;
    if (engine->n_stale >= CONTAINERS_MAX)
        return -E2BIG;
    if (ARRAY_RESERVE(engine->stale, engine->stale_capacity, engine->n_stale + 1) < 0)
        return -ENOMEM;
    string_copy(engine->stale[engine->n_stale++], CONTAINER_ID_SIZE, id);
    return 0;
}

/* `result` is 0, or a fault. */
static void engine_go_on(ContainerEngine *engine, int result)
{
    if (result != 0)
        engine_fail(engine, result);
    else if (!http_call_is_open(&engine->query))
        engine_query(engine);
}

void container_refresh(ContainerEngine *engine, const char *id)
{
    if (engine->events.status == 200)
        engine_go_on(engine, stale_add(engine, id));
}

static int inspection_take(ContainerEngine *engine, int result, const json_t *body)
{
    ContainerState state = { 0 };
    const char *id = engine->stale[0];
    if (result < 0)
        return result;

    /* One damaged container must not hide the others. */
    bool is_read =
        result == 404 || (result == 200 && container_state_parse(body, &state) == 0 && streq(state.id, id));
    if (!is_read) {
        string_copy(engine->unreadable, sizeof(engine->unreadable), id);
        containers_drop_ended(engine);
        users_tell(engine->containers);
        return 0;
    }
    if (streq(engine->unreadable, id))
        engine->unreadable[0] = '\0';

    Container *former = container_find(engine, id);
    if (former)
        container_free(engine->containers, former);
    int r = container_add(engine, &state);
    users_tell(engine->containers);
    return r;
}

static void on_inspected(HttpCall *call, int result, const json_t *body)
{
    ContainerEngine *engine = CONTAINER_OF(call, ContainerEngine, query);
    int r = inspection_take(engine, result, body);
    memmove(engine->stale, engine->stale + 1, --engine->n_stale * sizeof(*engine->stale));
    engine_go_on(engine, r);
}

/* A listing has no PIDs, so it only tells which containers to inspect. After a fault, that is all of them. */
static int listing_take(ContainerEngine *engine, const json_t *listing)
{
    size_t n_before = engine->containers->n_running;
    containers_drop_ended(engine);
    if (engine->containers->n_running != n_before)
        users_tell(engine->containers);
    if (!json_is_array(listing))
        return -EBADMSG;
    if (json_array_size(listing) > CONTAINERS_MAX)
        return -E2BIG;

    int r = engine->unreadable[0] ? stale_add(engine, engine->unreadable) : 0;
    for (size_t i = 0; r == 0 && i < json_array_size(listing); i++) {
        const char *id = json_string_or(json_array_get(listing, i), "Id", "");
        if (!container_id_is_valid(id))
            return -EBADMSG;
        if (engine->fault != 0 || !container_find(engine, id))
            r = stale_add(engine, id);
    }
    return r;
}

static void on_listed(HttpCall *call, int result, const json_t *body)
{
    ContainerEngine *engine = CONTAINER_OF(call, ContainerEngine, query);
    timer_arm(engine->timer, now_usec() + LISTING_INTERVAL_USEC);
    engine_go_on(engine, result == 200 ? listing_take(engine, body) : result);
}

static void engine_note_current(ContainerEngine *engine)
{
    if (engine->settled && engine->fault == 0)
        return;
    engine->settled = true;
    engine->fault = 0;
    engine->retry_usec = 0;
    users_tell(engine->containers);
}

/* One question at a time, so that answers come in order, and a slow engine gets no more work than it can do.
 */
static void engine_query(ContainerEngine *engine)
{
    Text target = TEXT_FIXED(128);
    HttpRequest request = { engine->socket, "GET", target.data, ENGINE_TIMEOUT_USEC, .ended = on_inspected };
    if (engine->n_stale > 0) {
        text_addf(&target, "/containers/%s/json", engine->stale[0]);
    } else if (engine->wants_listing) {
        text_add(&target, "/containers/json");
        request.ended = on_listed;
        engine->wants_listing = false;
    } else {
        engine_note_current(engine);
        return;
    }

    int r = http_call(&engine->query, engine->containers->event, &request);
    if (r < 0)
        engine_fail(engine, r);
}

static void engine_list(ContainerEngine *engine)
{
    engine->wants_listing = true;
    engine_go_on(engine, 0);
}

/*
 * An engine that is shutting down stops its containers, and accepts no connection. One that waits in
 * systemd's socket would start it again, so the end of a container is no reason to ask it anything.
 */
static void engine_note_stop(ContainerEngine *engine, const char *id, bool has_ended)
{
    Container *container = has_ended ? container_find(engine, id) : NULL;
    timer_arm(engine->timer, now_usec() + LISTING_INTERVAL_USEC);
    if (container && container_is_alive(container)) {
        container_refresh(engine, id);
    } else if (container) {
        container_free(engine->containers, container);
        users_tell(engine->containers);
    }
}

/* The listing follows the opening of the stream, so that no start falls between the two. */
static void on_event(HttpCall *call, const json_t *line)
{
    ContainerEngine *engine = CONTAINER_OF(call, ContainerEngine, events);
    ContainerChange change;
    const char *id = container_event_parse(line, &change);
    if (!line)
        engine_list(engine);
    if (!id)
        return;

    LIST_FOREACH(user, engine->containers->users)
        if (change != CONTAINER_CHANGED && change != CONTAINER_EXITED)
            user->signalled(user, id, change);
    if (change == CONTAINER_CHANGED || change == CONTAINER_OOM)
        container_refresh(engine, id);
    else
        engine_note_stop(engine, id, change != CONTAINER_STOPPING);
}

static void on_events_ended(HttpCall *call, int result, _unused_ const json_t *body)
{
    engine_fail(CONTAINER_OF(call, ContainerEngine, events), result);
}

static int on_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    ContainerEngine *engine = userdata;
    if (http_call_is_open(&engine->events)) {
        engine_list(engine);
        return 0;
    }

    int r = engine_locate(engine);
    if (r == 0)
        r = http_call(&engine->events, engine->containers->event,
                      &(HttpRequest){ engine->socket, "GET", EVENTS_TARGET, ENGINE_TIMEOUT_USEC,
                                      on_events_ended, on_event });
    if (r < 0)
        engine_fail(engine, r);
    return 0;
}

int containers_follow(Containers *containers, sd_event *event, EngineKind kind)
{
    ContainerEngine *engine = &containers->engines[kind];
    if (engine->timer)
        return 0;
    if (!containers->event)
        containers->event = sd_event_ref(event);

    *engine = (ContainerEngine){ .containers = containers, .kind = kind };
    int r = timer_new(event, on_timer, engine, &engine->timer);
    if (r >= 0)
        timer_arm(engine->timer, 0);
    return r;
}

void containers_join(Containers *containers, ContainerUser *user)
{
    LIST_PREPEND(containers->users, user);
}

void containers_leave(Containers *containers, ContainerUser *user)
{
    LIST_REMOVE(containers->users, user);
    if (!containers->users)
        containers_done(containers);
}

void containers_done(Containers *containers)
{
    ARRAY_FOREACH(engine, containers->engines, N_ENGINES) {
        engine_hang_up(engine);
        sd_event_source_disable_unref(engine->timer);
    }
    LIST_FOREACH(container, containers->running)
        container_free(containers, container);
    sd_event_unref(containers->event);
    *containers = (Containers){ 0 };
}

bool containers_settled(const Containers *containers)
{
    ARRAY_FOREACH(engine, containers->engines, N_ENGINES)
        if (engine->timer && !engine->settled)
            return false;
    return true;
}

int containers_list(Containers *containers)
{
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    int r = sd_event_new(&event);
    for (EngineKind kind = 0; r >= 0 && kind < N_ENGINES; kind++)
        r = containers_follow(containers, event, kind);
    while (r >= 0 && !containers_settled(containers))
        r = sd_event_run(event, NEVER);
    return MIN(r, 0);
}
