/* Takes a request for relief to a worker, and reports what keeps relief.method from working. */
#pragma once

#include "core/decision.h"

typedef struct Engine Engine;
typedef struct Workload Workload;

typedef struct ReliefAudit {
    uint64_t due_usec;
    pid_t unreached; /* the worker that the present problem was found in, or 0 */
} ReliefAudit;

/* Carries out an ACTION_RELIEF, and logs it. */
void relief_apply(Workload *workload, const Decision *decision);

/* Tries now and then whether a worker could be asked, so that a fault shows before it costs a recycle. */
void relief_audit(Workload *workload);
/* Also opens the daemon's socket for relief.method = pressure. */
void relief_policy_changed(Workload *workload);
/* When the daemon starts: takes back the connections to that socket, which systemd has kept open. */
void relief_connections_adopt(Engine *engine);
