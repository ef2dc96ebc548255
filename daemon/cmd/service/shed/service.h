/* For this folder alone: one service that may be stopped. */
#pragma once

#include "cmd/service/shed/shedder.h"

typedef enum Operation {
    OPERATION_NONE,
    OPERATION_STOP,
    OPERATION_START,
} Operation;

typedef struct Service {
    ShedService core;
    Shedder *shedder;
    char *workload;
    char **start_command; /* as the policy had it at the stop; NULL for a unit */
    uint64_t timeout_usec;

    bool is_up;    /* its workload has processes of it */
    bool was_down; /* since memgov stopped it */
    bool spared;   /* it is not stopped again before a reload */

    Operation operation; /* that is under way */
    uint64_t ended_usec; /* when the last one ended */
    BusCall call;
    char *job; /* of the stop, from systemd's reply until it has ended */
    char name[];
} Service;

#define SERVICE_FOREACH(service, shedder)             \
    LIST_FOREACH(service##_core, (shedder)->services) \
        for (Service *service = CONTAINER_OF(service##_core, Service, core); service; service = NULL)

/* service.c */
/* Finds or adds it. Returns NULL if out of memory. */
Service *service_get(Shedder *shedder, const char *name, const char *workload);
void service_free(Service *service);
void service_stop(Service *service, Workload *workload, uint64_t available);
void service_start(Service *service, Reason reason, const char *why);
/* Its stop failed, and it has run ever since. */
bool service_stayed_up(const Service *service);
/* Leaves a stopped service to whoever else has started or stopped it. */
void service_give_up(Service *service, const char *why);
void service_warn(Service *service, const char *what, const char *why);
void services_follow_bus(Shedder *shedder);

/* mark.c: a file for each stopped service, with all that it takes to start it. */
int shed_mark_write(const Service *service);
void shed_mark_remove(const Service *service);
void shed_marks_load(Shedder *shedder);
