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

/* The reason and the key identify it. Any user may read the message and the fix, so they name no process. */
struct Problem {
    Reason reason;
    const char *key;     /* the policy key that it is about, or NULL */
    const char *fix;     /* or NULL */
    bool minor;          /* all that the policy sets has its effect, so the state stays "ok" */
    bool routine;        /* logged as information, which `run` does not print */
    const char *detail;  /* may quote a file, so only root is shown it; or NULL */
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
void workload_raise_no_pressure_data(Workload *workload);

/* Adds or updates a problem that has its message, and logs nothing. */
int problems_put(Problem **problems, const Problem *problem);
void problems_remove(Problem **problems, Reason reason, const char *key);
const Problem *problems_find(const Problem *problems, Reason reason, const char *key);
void problems_free(Problem *problems);
