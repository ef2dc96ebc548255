/*
 * The delegated scope that adopted processes move to. It is not the daemon's unit, so they outlive the
 * daemon. systemd ends an empty scope, so a placeholder process stays in it while the workload is governed.
 * Without systemd, a cgroup of the daemon's own making takes the scope's place.
 */
#pragma once

#include "engine/workload.h"

#define ADOPT_SCOPE_PREFIX "memgov-adopted-"

typedef struct AdoptScope AdoptScope;

struct AdoptScope {
    Workload *workload;
    /* `top` is the workload's cgroup; or NULL, with why there is none. It is called again if that changes. */
    void (*changed)(AdoptScope *scope, const char *top, const char *why_not);

    BusUser bus_user;
    BusCall call;
    sd_event_source *timer;
    uint64_t deadline_usec; /* for the scope to appear */
    pid_t placeholder;
    int placeholder_fd; /* the placeholder exits when this pipe is closed */
    bool requested;
};

/* Fill in the first two fields, and zero the rest. */
int adopt_scope_open(AdoptScope *scope);
void adopt_scope_close(AdoptScope *scope);
