/*
 * [shed]: stops low-priority services while the host is short, and starts them again. core/shed.h decides.
 * A service is a systemd unit, or with shed.stop_command a whole workload.
 */
#pragma once

#include "base/map.h"
#include "core/shed.h"
#include "engine/workload.h"

typedef struct Shedder {
    Engine *engine;
    uint64_t reserve; /* host.reserve, or 0 */
    ShedService *services;
    NameMap by_name;
    sd_event_source *timer;
    BusUser bus_user;
    bool closing;
} Shedder;

/* Takes over the services that an earlier daemon left stopped. */
int shedder_init(Shedder *shedder, Engine *engine);
/* Starts every stopped service, and runs the event loop until that is done. */
void shedder_done(Shedder *shedder);
/* Call it after the policies or the reserve have changed. */
void shedder_configure(Shedder *shedder, uint64_t reserve);

/* Stops a service whose priority is below `priority`, if that helps. Returns whether to wait for one. */
bool shedder_relieve(Shedder *shedder, uint64_t available, int priority);

/* mark.c: whether a daemon has left any service stopped. */
bool shed_marks_exist(void);
