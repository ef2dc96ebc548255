/* What a policy's [match] takes in. */
#pragma once

#include "core/policy.h"
#include "linux/proc/proc.h"
#include "linux/systemd/unit.h"

/* Whether it names this unit, as its pool or as one of its units. */
bool match_takes_unit(const Policy *policy, const char *unit);

static inline bool match_is_by_process(const Policy *policy)
{
    return policy->match.command || policy->match.user;
}

#define ANY_USER ((uid_t)-1)

/* `match.user`, a name or a number, or ANY_USER without one. Returns -ENOENT for a name that nobody has. */
int match_user(const Policy *policy, uid_t *ret);

/* A unit or a process. */
typedef struct Match {
    char *unit;    /* or NULL */
    char *command; /* of a process; the fields below are only a process's too */
    pid_t pid;
    uid_t uid;
    uint64_t start_ticks;
} Match;

typedef struct Matches {
    Match *items;
    size_t n, capacity;
} Matches;

void matches_done(Matches *matches);

/* `command` is a glob, or NULL for any. */
bool match_fits(const Match *match, const char *command, uid_t uid);

/*
 * The processes that fit, oldest first: among `pids`, or among all if that is NULL. Never PID 1, a kernel
 * thread, or a process of memgov's own. It blocks for as long as one of them stalls.
 */
int match_processes(const char *command, uid_t uid, const Pids *pids, Matches *ret);

/* Adds its ancestors, nearest first. */
int process_ancestors(pid_t pid, Pids *pids);

/*
 * What the policy would govern now if it were the only one: the units that are up, or the top process of
 * each worker. It blocks. Returns -ENOENT for an unknown `match.user`.
 */
int match_list(const Policy *policy, Matches *ret);
