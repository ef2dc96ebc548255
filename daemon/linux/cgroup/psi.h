/* Reads memory pressure (PSI) for one cgroup or for the host, and sets triggers on it. */
#pragma once

#include <systemd/sd-event.h>

#include "base/quantity.h"

typedef struct Psi {
    int fd;
    sd_event_source *alarm;
    void (*handler)(void *userdata);
    void *userdata;
} Psi;

#define PSI_CLOSED ((Psi){ .fd = -1 })

/* A NULL cgroup is the host. Fails when the kernel's PSI is off. */
int psi_open(Psi *psi, const char *cgroup);
void psi_close(Psi *psi);

/* The total time in which some task waited for memory; 0 if `psi` is closed. */
uint64_t psi_read_usec(const Psi *psi);

/* Adds a trigger that calls `handler` when stalls exceed this share of a window. Costs a kernel thread. */
int psi_add_trigger(Psi *psi, sd_event *event, unsigned threshold, uint64_t window_usec);
