#include "sources/units/overrides.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/list.h"
#include "base/map.h"
#include "engine/state-file.h"
#include "linux/cgroup/cgroup-stat.h"
#include "linux/file.h"
#include "linux/systemd/unit.h"
#include "linux/timer.h"

#define RETRY_USEC SECONDS(5)
#define REPLY_TIMEOUT_USEC SECONDS(20)
#define DROP_IN_DIRECTORY "/run/systemd/system.control"

typedef struct Override Override;

struct Override {
    Override *next, *prev;
    void *owner;
    char *cgroup;
    uint64_t wanted; /* UNLIMITED to undo it */
    bool due;        /* `wanted` has not been sent to systemd yet */
    uint64_t retry_usec;
    bool marked;
    LimitMark mark;
    char unit[];
};

struct Overrides {
    BusUser bus_user;
    Bus *bus;
    UnitLimit limit;
    OverrideRefused refused;
    sd_event_source *retry;
    Override *list;
    NameMap by_unit;

    Override *current; /* the override that `call` is for */
    uint64_t current_wanted;
    BusCall call;
};

static const struct {
    const char *property, *drop_in;
} limits[] = {
    [UNIT_MEMORY_MAX] = { "MemoryMax", "50-MemoryMax.conf" },
    [UNIT_MEMORY_LOW] = { "MemoryLow", "50-MemoryLow.conf" },
};

static void overrides_advance(Overrides *overrides);

static Override *override_find(const Overrides *overrides, const char *unit)
{
    return name_map_get(&overrides->by_unit, unit);
}

static Override *override_new(Overrides *overrides, const char *unit)
{
    size_t size = strlen(unit) + 1;
    Override *override = calloc(1, sizeof(Override) + size);
    if (!override || name_map_put(&overrides->by_unit, memcpy(override->unit, unit, size), override) < 0) {
        free(override);
        return NULL;
    }

    LIST_PREPEND(overrides->list, override);
    return override;
}

static void override_free(Overrides *overrides, Override *override)
{
    LIST_REMOVE(overrides->list, override);
    name_map_remove(&overrides->by_unit, override->unit);
    free(override->cgroup);
    free(override);
}

static CgroupPath drop_in_path(const char *unit, const char *file)
{
    CgroupPath path;
    snprintf(path.text, sizeof(path.text), DROP_IN_DIRECTORY "/%s.d/%s", unit, file);
    return path;
}

/* Also removes systemd's drop-in, which would mask later edits of the unit file until a reboot. */
static void override_unmark(const Overrides *overrides, Override *override, bool drop_in_is_ours)
{
    if (override->marked && drop_in_is_ours && !override->mark.had_drop_in) {
        unlink(drop_in_path(override->unit, limits[overrides->limit].drop_in).text);
        rmdir(drop_in_path(override->unit, "").text);
    }
    limit_mark_remove(overrides->limit, override->unit);
    override->marked = false;
}

/* Ends the D-Bus calls for the current override. After a refusal, or with `later`, they are retried. */
static void current_end(Overrides *overrides, const char *refusal, bool later)
{
    Override *override = TAKE_PTR(overrides->current);
    if (refusal && override->retry_usec == 0)
        overrides->refused(override->owner, override->unit, refusal);

    override->retry_usec = refusal || later ? now_usec() + RETRY_USEC : 0;
    override->due = override->retry_usec > 0 || override->wanted != overrides->current_wanted;
    if (!override->marked && override->wanted == UNLIMITED)
        override_free(overrides, override);
    overrides_advance(overrides);
}

static int request_set(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const Overrides *overrides = CONTAINER_OF(call, Overrides, call);
    const Override *override = overrides->current;
    return manager_request_new(connection, ret, "SetUnitProperties", "sba(sv)", override->unit, true, 1,
                               limits[overrides->limit].property, "t", override->mark.ours);
}

/* The stricter of the unit's own limit and the wanted one, or the larger of two protections. */
static uint64_t current_target(const Overrides *overrides)
{
    uint64_t wanted = overrides->current_wanted, original = overrides->current->mark.original;
    return overrides->limit == UNIT_MEMORY_LOW && wanted != UNLIMITED ? MAX(wanted, original)
                                                                      : MIN(wanted, original);
}

static void on_set(BusCall *call, _unused_ sd_bus_message *reply, const sd_bus_error *error)
{
    Overrides *overrides = CONTAINER_OF(call, Overrides, call);
    Override *override = overrides->current;
    bool gone = sd_bus_error_has_name(error, SYSTEMD_NAME ".NoSuchUnit") ||
                sd_bus_error_has_name(error, SYSTEMD_NAME ".UnitMasked");

    if (gone || (!error && current_target(overrides) == override->mark.original))
        override_unmark(overrides, override, true);
    current_end(overrides, error && !gone ? bus_error_text(error) : NULL, false);
}

static bool override_fits(const Override *override, uint64_t bytes)
{
    _cleanup_(cgroup_stat_close) CgroupStat group = CGROUP_STAT_CLOSED;
    return cgroup_stat_open(&group, override->cgroup) < 0 || cgroup_stat_read_current(&group) < 0 ||
           cgroup_stat_read(&group) < 0 || cgroup_stat_used_at_most(&group) < bytes;
}

static void current_set(Overrides *overrides, uint64_t present, uint64_t bytes)
{
    Override *override = overrides->current;
    LimitMark mark = override->mark;
    mark.former = present;
    mark.ours = bytes;

    int r = limit_mark_write(overrides->limit, override->unit, &mark);
    if (r < 0 && !(override->marked && bytes == mark.original)) {
        current_end(overrides, strerror(-r), true);
        return;
    }
    override->mark = mark;
    override->marked = true;
    bus_call_first(overrides->bus, &overrides->call, request_set, on_set);
}

static int request_get(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const Overrides *overrides = CONTAINER_OF(call, Overrides, call);
    return unit_request_property(connection, ret, overrides->current->unit,
                                 limits[overrides->limit].property);
}

static void on_get(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    Overrides *overrides = CONTAINER_OF(call, Overrides, call);
    Override *override = overrides->current;
    LimitMark *mark = &override->mark;
    uint64_t present;
    if (error || sd_bus_message_read(reply, "v", "t", &present) < 0) {
        current_end(overrides, error ? bus_error_text(error) : NULL, true);
        return;
    }

    /* A value that memgov did not set comes from the operator, and becomes the value to restore. */
    if (override->marked && present != mark->ours && present != mark->former)
        override_unmark(overrides, override, false);
    if (!override->marked)
        *mark = (LimitMark){
            .original = present,
            .had_drop_in =
                access(drop_in_path(override->unit, limits[overrides->limit].drop_in).text, F_OK) == 0,
        };

    overrides->current_wanted = override->wanted;
    uint64_t bytes = current_target(overrides);
    if (bytes == present && bytes == mark->original)
        override_unmark(overrides, override, true);
    if (bytes == present)
        current_end(overrides, NULL, false);
    else if (overrides->limit == UNIT_MEMORY_MAX && bytes < present && !override_fits(override, bytes))
        current_end(overrides, NULL, true);
    else
        current_set(overrides, present, bytes);
}

static void overrides_advance(Overrides *overrides)
{
    if (overrides->current || !bus_is_connected(overrides->bus))
        return;

    uint64_t now = now_usec(), retry_usec = NEVER;
    LIST_FOREACH(override, overrides->list) {
        if (!override->due)
            continue;
        if (override->retry_usec <= now) {
            overrides->current = override;
            bus_call_first(overrides->bus, &overrides->call, request_get, on_get);
            return;
        }
        retry_usec = MIN(retry_usec, override->retry_usec);
    }
    timer_arm(overrides->retry, retry_usec);
}

int overrides_want(Overrides *overrides, void *owner, const char *unit, const char *cgroup, uint64_t bytes)
{
    Override *override = override_find(overrides, unit);
    _cleanup_free_ char *copy = strdup(cgroup);
    if (!override && copy)
        override = override_new(overrides, unit);
    if (!override || !copy)
        return -ENOMEM;

    free(override->cgroup);
    override->cgroup = TAKE_PTR(copy);
    override->owner = owner;
    override->due |= override->wanted != bytes;
    override->wanted = bytes;
    overrides_advance(overrides);
    return 0;
}

static void override_undo(Override *override)
{
    override->owner = NULL;
    override->wanted = UNLIMITED;
    override->due = true;
    override->retry_usec = 0;
}

void overrides_undo(Overrides *overrides, const void *owner, const char *unit)
{
    Override *override = override_find(overrides, unit);
    if (override && override->owner == owner) {
        override_undo(override);
        overrides_advance(overrides);
    }
}

void overrides_undo_all(Overrides *overrides, const void *owner)
{
    LIST_FOREACH(override, overrides->list)
        if (override->owner == owner)
            override_undo(override);
    overrides_advance(overrides);
}

bool overrides_have(const Overrides *overrides, const char *unit)
{
    const Override *override = override_find(overrides, unit);
    return override && override->wanted != UNLIMITED;
}

/* The kernel rounds a limit down to whole pages. */
static bool limit_is(uint64_t present, uint64_t bytes)
{
    return present <= bytes && bytes - present < (uint64_t)getpagesize();
}

uint64_t overrides_original(const Overrides *overrides, const char *unit, uint64_t present)
{
    const Override *override = override_find(overrides, unit);
    bool ours = override && override->marked &&
                (limit_is(present, override->mark.ours) || limit_is(present, override->mark.former));
    return ours ? override->mark.original : present;
}

size_t overrides_finish(Overrides *overrides)
{
    LIST_FOREACH(override, overrides->list)
        override_undo(override);
    overrides_advance(overrides);

    for (int r = 1; overrides->current && r > 0;) {
        /* Undoing a thousand overrides can take longer than the service's stop timeout. */
        sd_notifyf(0, "EXTEND_TIMEOUT_USEC=%" PRIu64, 2 * REPLY_TIMEOUT_USEC);
        r = bus_wait(overrides->bus, REPLY_TIMEOUT_USEC);
    }

    size_t n_left = 0;
    LIST_FOREACH(override, overrides->list)
        n_left += override->marked;
    return n_left;
}

static void on_connected(BusUser *user)
{
    overrides_advance(CONTAINER_OF(user, Overrides, bus_user));
}

static void on_closing(BusUser *user)
{
    Overrides *overrides = CONTAINER_OF(user, Overrides, bus_user);
    overrides_finish(overrides);
    bus_leave(overrides->bus, user);

    bus_call_cancel(&overrides->call);
    sd_event_source_disable_unref(overrides->retry);
    LIST_FOREACH(override, overrides->list)
        override_free(overrides, override);
    map_done(&overrides->by_unit.map);
    free(overrides);
}

static int on_retry(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    overrides_advance(userdata);
    return 0;
}

/* Loads an earlier daemon's mark. `wanted` stays 0, so that any later request counts as a change. */
static void mark_load(const char *unit, const LimitMark *mark, void *userdata)
{
    Override *override = unit_interface(unit) ? override_new(userdata, unit) : NULL;
    if (override) {
        override->mark = *mark;
        override->marked = true;
    }
}

Overrides *overrides_of(Bus *bus, UnitLimit limit, OverrideRefused refused)
{
    LIST_FOREACH(user, bus->users)
        if (user->connected == on_connected && CONTAINER_OF(user, Overrides, bus_user)->limit == limit)
            return CONTAINER_OF(user, Overrides, bus_user);

    Overrides *overrides = malloc(sizeof(Overrides));
    if (!overrides)
        return NULL;
    *overrides = (Overrides){
        .bus_user = { on_connected, on_closing }, .bus = bus, .limit = limit, .refused = refused
    };
    if (timer_new(sd_event_source_get_event(bus->retry), on_retry, overrides, &overrides->retry) < 0) {
        free(overrides);
        return NULL;
    }

    limit_marks_visit(limit, mark_load, overrides);
    bus_join(bus, &overrides->bus_user);
    return overrides;
}
