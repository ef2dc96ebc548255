/* Files in /run ("marks") that list the daemon's cgroups and limits, and what a later daemon must know. */
#pragma once

#include "linux/cgroup/cgroup.h"

#define RUNTIME_DIRECTORY "/run/memgov"
#define DAEMON_LOCK RUNTIME_DIRECTORY "/lock"

/* Allows only one daemon. Returns the descriptor that holds the lock, or -EBUSY. */
int daemon_lock_take(void);
bool daemon_is_running(void);
/* Signals the holder of the lock. Returns -ESRCH if there is none. */
int daemon_signal(int signal);

#define CGROUP_MARK_SIZE (PATH_MAX + 32)
#define LIMIT_MARK_SIZE 256
#define POOL_MARK_SIZE 256

void cgroup_mark_format(const char *top, Text *out);
/* Returns the path, which lies in `text`, or NULL. */
const char *cgroup_mark_parse(char *text);

/* The settings of a unit that memgov overrides. */
typedef enum UnitLimit {
    UNIT_MEMORY_MAX,
    UNIT_MEMORY_LOW,
} UnitLimit;

typedef struct LimitMark {
    uint64_t original; /* the unit's setting before memgov's */
    uint64_t ours;     /* the last that memgov asked for */
    uint64_t former;   /* what `ours` replaces, and may not have replaced yet */
    bool had_drop_in;
} LimitMark;

void limit_mark_format(const LimitMark *mark, Text *out);
int limit_mark_parse(const char *text, LimitMark *ret);

/* What memgov has done to a pool, or learnt about it, that the next daemon cannot see for itself. */
typedef struct PoolMark {
    uint64_t leader, start_ticks;
    uint64_t full;            /* the size before memgov shrank it, or 0 */
    uint64_t unreplaced_usec; /* when a worker was recycled that the master has not replaced, or 0 */
} PoolMark;

void pool_mark_format(const PoolMark *mark, Text *out);
int pool_mark_parse(const char *text, PoolMark *ret);
/* Removes a mark that has nothing to say. */
int pool_mark_write(const char *unit, const PoolMark *mark);
/* Returns an empty mark for the leader, unless the stored one is for that very process. */
PoolMark pool_mark_read(const char *unit, pid_t leader, uint64_t start_ticks);

int mark_write(const char *workload, const char *top);
void mark_remove(const char *workload);

/* Calls the visitor, which may remove the mark, for each. */
int marks_visit(void (*visit)(const char *workload, const char *top, void *userdata), void *userdata);

bool limit_marks_exist(UnitLimit limit);
int limit_mark_write(UnitLimit limit, const char *unit, const LimitMark *mark);
void limit_mark_remove(UnitLimit limit, const char *unit);
int limit_marks_visit(UnitLimit limit, void (*visit)(const char *unit, const LimitMark *mark, void *userdata),
                      void *userdata);
