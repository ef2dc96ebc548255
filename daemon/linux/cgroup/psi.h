/* Pressure stall information for one cgroup or for the host. */
#pragma once

#include <systemd/sd-event.h>

#include "base/quantity.h"

typedef struct Stall {
    int fd;
    sd_event_source *alarm;
    void (*handler)(void *userdata);
    void *userdata;
} Stall;

#define STALL_CLOSED ((Stall){ .fd = -1 })

/* A NULL cgroup is the host. Fails when the kernel's PSI is off. */
int stall_open(Stall *stall, const char *cgroup);
void stall_close(Stall *stall);

/* The total time in which some task waited for memory; 0 while it is closed. */
uint64_t stall_read_usec(const Stall *stall);

/* Calls `handler` when stalls pass this share of a window. Each alarm costs a kernel thread. */
int stall_alarm(Stall *stall, sd_event *event, unsigned threshold, uint64_t window_usec);
