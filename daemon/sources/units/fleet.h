/*
 * The Source for `match.units` and `match.containers`: each unit or container is a worker, and stays in the
 * cgroup that systemd or its engine gave it.
 */
#pragma once

#include "base/map.h"
#include "base/recent-peak.h"
#include "engine/workload.h"
#include "linux/cgroup/psi.h"
#include "linux/systemd/unit.h"
#include "sources/units/overrides.h"

typedef struct Fleet Fleet;
typedef struct Slice Slice;
typedef struct UnitQuery UnitQuery;
typedef struct Restart Restart;
typedef struct Starts Starts;
typedef struct Claim Claim;
typedef struct ContainerRestart ContainerRestart;

/* The container that a worker is, or that it wraps. */
typedef struct UnitContainer {
    ContainerState state;
    ContainerEngine *engine; /* NULL if a service wraps it */
    uint64_t limit;          /* its own, from --memory; or UNLIMITED */
    uint64_t stop_usec;      /* until then, somebody else may be stopping it */
    CgroupStat group;        /* open only while a service wraps it, and it runs */
    Slice *slice;            /* above that group, unless it lies within the service's */
} UnitContainer;

/* What units add to the workload's Sample. */
typedef struct UnitTotals {
    uint64_t used, weight, shared, cache, refaults;
} UnitTotals;

/* One run of a unit or container, from when it is up until it is down. A restart makes a new one. */
typedef struct UnitMember {
    Member member;            /* of a service that wraps a container, `member.group` is the container's */
    UnitContainer *container; /* or NULL */
    Slice *slice;
    CgroupStat group;
    UnitTotals counted;        /* its part of Fleet.totals */
    RecentPeak peak;           /* of its weight, for the record of an OOM kill */
    uint64_t start_ticks;      /* of its main process */
    uint64_t stat_usec;        /* when memory.stat was last read */
    uint64_t stat_charged;     /* memory.current then */
    uint64_t max;              /* the override that was asked for, or UNLIMITED */
    uint64_t spare_start_usec; /* until then, a start could be the last that its start limit allows */
    uint64_t look_usec;        /* when to look for a container that it wraps */
    uint64_t bare_weight;      /* at the last look, if that found no container's client; or 0 */
    uint64_t n_oom_kills;
    bool looking;
    bool lost_container; /* it wraps one that cannot be found */
    bool has_main;       /* without a main process, a signal goes to all its processes */
    bool oom_logged;
    bool moved;   /* its memory.current had just changed when memory.stat was last read */
    bool differs; /* it has changed since, but only slightly */
    bool nears_limit;
    bool stopping;
    bool listed;
    char name[];
} UnitMember;

/* The cgroup above some of the units. */
struct Slice {
    Slice *next, *prev;
    Fleet *fleet;
    size_t n_units;
    CgroupStat group;
    sd_event_source *events;
    uint64_t n_oom_kills;
    uint64_t unplaced_kill_usec; /* when that last rose though no unit's own count did; or 0 */
    uint64_t limited_usec;       /* when it, or a cgroup below it, last ran into a limit; or 0 */

    bool checked;   /* `exclusive` is up to date */
    bool exclusive; /* it holds nothing but this fleet's units */
    Psi psi;        /* open only while `exclusive` */
    uint64_t max;   /* the override that was asked for, or UNLIMITED */
    uint64_t units_used;
    uint64_t other_used; /* by units that are starting or gone, and by what those left behind */
};

struct Fleet {
    Workload *workload;
    Overrides *overrides; /* NULL until it follows systemd */
    NameMap units;        /* none of them is gone */
    UnitTotals totals;
    Slice *slices;
    uint64_t surveyed_usec; /* when their limits were last read */
    char own_unit[UNIT_NAME_SIZE];

    BusUser bus_user;
    BusCall listing;
    sd_event_source *retry;
    NameMap queries;
    pid_t announced_pid; /* the main process in systemd's last signal about one of the units */
    Restart *restarts;
    Starts *starts;
    NameMap starts_by_unit;

    ContainerUser container_user;
    bool containers_changed;
    Claim *claims;
    Map claims_by_key;
    ContainerRestart *container_restarts;
    char **seen_containers; /* the items of match.containers that need no warning */

    bool listed;  /* systemd has said which units there are */
    bool settled; /* and each of those units has been through a step */
    bool wants_measure_all;
};

/* Makes a fleet the workload's source. */
int fleet_attach(Workload *workload);
/* Undoes the limits of an earlier daemon that no fleet took over. Waits until every fleet is `settled`. */
void fleets_sweep(Engine *engine);

/* The rest is for the fleet's own files. */

static inline Fleet *fleet_of(const Workload *workload)
{
    return workload->source_data;
}

static inline UnitMember *unit_of(Worker *worker)
{
    return CONTAINER_OF(member_of(worker), UnitMember, member);
}

static inline UnitMember *fleet_find(const Fleet *fleet, const char *name)
{
    return name_map_get(&fleet->units, name);
}

/* Whether it is a container that no service wraps. */
static inline bool unit_is_container(const UnitMember *unit)
{
    return !unit->member.worker.unit;
}

/* Whether its memory is where no MemoryMax= of a unit reaches. */
static inline bool unit_escapes_limit(const UnitMember *unit)
{
    return unit_is_container(unit) || (unit->container && unit->container->slice);
}

/* A hard limit can kill, so one that is not yet in place waits for the end of a pause. Before the
 * fleet has settled, a paused core wants only the limits that an earlier daemon had in place. */
static inline bool fleet_defers_limit(const Fleet *fleet, uint64_t present, uint64_t wanted)
{
    return wanted < present && fleet->settled && fleet->workload->governor.sample.watch_only;
}

/* fleet.c */
bool fleet_owns(const Fleet *fleet, const char *name);
/* Asks for a step, after a delay in which more changes can gather. */
void fleet_wake(Fleet *fleet);
int unit_add(Fleet *fleet, const char *name, const char *cgroup, pid_t main_pid);
int unit_add_container(Fleet *fleet, const char *name, const Container *container);
int unit_set_container(UnitMember *unit, ContainerEngine *engine, const ContainerState *state);
void unit_set_main(UnitMember *unit, pid_t pid);
void unit_retire(UnitMember *unit);
/* Has every fleet list its units again, since one may have passed from one workload to another. */
void fleets_list(Engine *engine);

/* fleet-follow.c */
/* Starts to follow systemd, unless it does so already. */
int fleet_follow(Fleet *fleet);
void fleet_on_refused(void *owner, const char *unit, const char *why);
void fleet_unfollow(Fleet *fleet);
void fleet_list(Fleet *fleet);
/* Logs the failure and schedules a new listing of the units, which finds whatever was missed. */
void fleet_retry(Fleet *fleet, int error, const char *what);
bool fleet_is_up(const Fleet *fleet, const char *name);

/* fleet-restart.c */
int unit_restart(Member *member);
bool fleet_restarts(const Fleet *fleet, const char *name);
void fleet_on_job_removed(BusUser *user, const char *job, const char *name, const char *result);
void restarts_drop(Fleet *fleet);

/* fleet-starts.c */
/* Asks for the unit's start limit. The reply comes before that of any call that is queued later. */
void starts_query(Fleet *fleet, const char *name);
bool starts_is_querying(const Fleet *fleet, const char *name);
void starts_note_change(Fleet *fleet, const UnitChange *change);
uint64_t starts_spare_usec(const Fleet *fleet, const char *name);
void starts_prune(Fleet *fleet);
void starts_drop(Fleet *fleet);
/* Why it must not be recycled now, or REASON_NONE. */
Reason unit_blocked(const UnitMember *unit);
/* Raises a problem for a unit that can never be recycled. */
void blocked_units_audit(Fleet *fleet);

/* fleet-measure.c */
void fleet_observe(Workload *workload, bool measure_all);
int group_pids(const CgroupStat *group, Pids *pids);
/* Of a service that wraps a container, only the container's. */
int unit_pids(const UnitMember *unit, Pids *pids);
uint64_t unit_oom_kills(const UnitMember *unit);
/* Returns whether it logged a kill. `fatal`: one has ended the unit, whose cgroup may be gone. */
bool unit_check_oom(UnitMember *unit, bool fatal);

/* fleet-wrappers.c */
void unit_look_for_container(UnitMember *unit, uint64_t now_usec);
/* Stops weighing the container, which has ended. */
void unit_unwrap(UnitMember *unit);
void wrappers_audit(Fleet *fleet);

/* fleet-containers.c */
int fleet_follow_engine(Fleet *fleet, EngineKind kind);
void fleet_unfollow_engines(Fleet *fleet);
/* Adds and retires workers as containers have come and gone. */
void claims_step(Fleet *fleet);
bool claims_settled(const Fleet *fleet);

/* container-restart.c */
int container_restart(UnitMember *unit);
/* Why the container must not be recycled now, or REASON_NONE. */
Reason container_blocked(const UnitMember *unit, RecycleMethod method);
/* Logs the kill, if it is the one with which the engine ends the grace. */
void container_note_killed(UnitMember *unit);
void container_restarts_drop(Fleet *fleet);

/* container-audit.c. `failed` is a container that could not become a worker, or NULL. */
void containers_audit(Fleet *fleet, const Container *failed, int error);
void container_limits_audit(Fleet *fleet);

/* fleet-slice.c */
int slice_join(Fleet *fleet, const char *unit_cgroup, Slice **ret);
void slice_free(Slice *slice);
void slices_take_policy(Workload *workload);
void slices_measure(Fleet *fleet);
void slices_limit(Fleet *fleet);
