/*
 * The delegated scope that adopted processes move to. It is not the daemon's own unit, so they outlive that.
 * A scope ends when it is empty, so a keeper process stays in it for as long as the workload is governed.
 */
#pragma once

#include "engine/workload.h"

#define SHELTER_PREFIX "memgov-adopted-"

typedef struct Shelter Shelter;

struct Shelter {
    Workload *workload;
    /* `top` is the workload's cgroup; or NULL, with why there is none. It is called again if that changes. */
    void (*changed)(Shelter *shelter, const char *top, const char *why_not);

    BusUser bus_user;
    sd_bus_slot *call;
    sd_event_source *timer;
    uint64_t deadline_usec; /* for the scope to appear */
    pid_t keeper;
    int keeper_fd; /* it ends when this is closed */
    bool requested;
};

/* Fill in the first two fields, and zero the rest. */
int shelter_open(Shelter *shelter);
void shelter_close(Shelter *shelter);
