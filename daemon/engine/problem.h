/*
 * Problems: whatever keeps a policy or a key from having its effect now, each with its fix. A problem is
 * logged when it is raised, and shown by status, top, doctor and the metrics until it is cleared.
 *
 *     workload_raise(workload, &(Problem){ REASON_NO_EFFECT, "recycle.method", .fix = "use signal" },
 *                    "%s is a scope, which systemd cannot restart", unit);
 *     workload_clear(workload, REASON_NO_EFFECT, "recycle.method");
 */
#pragma once

#include "base/macro.h"
#include "core/reason.h"

typedef struct Workload Workload;
typedef struct Problem Problem;

/* The reason and the key identify it. Any user may read the texts, so they name no process. */
struct Problem {
    Reason reason;
    const char *key;     /* the policy key that it is about, or NULL */
    const char *fix;     /* or NULL */
    bool minor;          /* all that the policy sets has its effect, so the state stays "ok" */
    const char *message; /* set by workload_raise() */
    Problem *next;
};

/* Copies the problem. Raising one that is present only updates its texts, so this may be called at each step.
 */
void workload_raise(Workload *workload, const Problem *problem, const char *format, ...) _printf_(3, 4);
/* Does nothing if it is not present. */
void workload_clear(Workload *workload, Reason reason, const char *key);

/* Raises REASON_NO_ENFORCEMENT, for a source that has to watch through /proc. */
void workload_raise_unenforced(Workload *workload, const char *fix);

const Problem *problems_find(const Problem *problems, Reason reason, const char *key);
void problems_free(Problem *problems);
