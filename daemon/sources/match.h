/* Finds the systemd units, containers or processes that the [match] section of a policy selects. */
#pragma once

#include "core/policy.h"
#include "linux/containers/containers.h"
#include "linux/pid-file.h"
#include "linux/systemd/unit.h"

/* Whether match.pool or match.units selects this unit. */
bool match_takes_unit(const Policy *policy, const char *unit);

bool match_takes_container(const Policy *policy, const char *name);
/* Whether this item of match.containers is a name, not a glob, and no container of that name runs. */
bool match_lacks_container(const Containers *containers, const char *item);

static inline bool match_is_by_process(const Policy *policy)
{
    return policy->match.command || policy->match.user;
}

/* The UID for a name or a number, or ANY_USER if there is none. It blocks, and may run on any thread. */
uid_t user_resolve(const char *name);

/* Resolves match.user (a name or a UID) to a UID, or to ANY_USER if unset. -ENOENT: no such user. */
int match_user(const Policy *policy, uid_t *ret);

/* A unit, a container or a process: one of the three strings is set. */
typedef struct Match {
    char *unit;
    char *container;
    char *command; /* the fields below are for processes only */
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
 * Finds the matching processes among `pids` (NULL: all), oldest first. Skips PID 1, kernel threads, and
 * memgov with its ancestors and descendants. Reads command lines, so it blocks while a process stalls.
 */
int match_processes(const char *command, uid_t uid, const Pids *pids, Matches *ret);

/* As pid_file_verify(), but it also refuses memgov with its ancestors and descendants. */
int match_pid_file(const PidFile *file, ProcStat *ret, PidFileFault *fault);
/* Lists the master that a pid file names, if it runs. It blocks. */
int match_list_pid_file(const char *path, Matches *ret, PidFileFault *fault);

/* Appends the ancestors of `pid`, parent first. */
int process_ancestors(pid_t pid, Pids *pids);

/*
 * What the policy would govern now if it were the only one: the units that are up, or the top process of
 * each worker. It blocks. Returns -ENOENT for an unknown `match.user`.
 */
int match_list(const Policy *policy, Matches *ret);
/* The same for match.containers. It fails for a missing engine and for an unknown name, and adds the cause.
 */
int match_containers(const Policy *policy, Matches *ret, Text *cause);
