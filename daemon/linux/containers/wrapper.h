/*
 * Finds services that only wrap a container, as `ExecStart=docker run ...` and Quadlet do. The main process
 * of such a service is its "client": an attached `docker` or `podman`, or Podman's monitor, conmon. It may
 * also be a shell with the client as its child.
 */
#pragma once

#include "linux/cgroup/cgroup.h"
#include "linux/containers/client.h"
#include "linux/systemd/unit-name.h"

/* The process that may be the service's client, going by its name; or 0. It never blocks. */
pid_t wrapper_client_find(pid_t main_pid);

/* The rest read command lines, and so can block: use the thread pool. */

typedef struct Wrapped {
    bool is_docker;         /* only Docker's API can tell the cgroup, and only of a container with a name */
    ContainerClient client; /* with Podman, the name is the container's true one */
    char id[CONTAINER_ID_SIZE];
    CgroupPath cgroup;  /* "" until it is known */
    bool shares_cgroup; /* with --cgroups=disabled, it is weighed with the service anyway */
} Wrapped;

/* What the client of the service in `unit_cgroup` runs. Returns false if it is no client after all. */
bool wrapped_find(pid_t client, const char *unit_cgroup, Wrapped *ret);

/* A service that wraps the container, provided that its client is one of these processes. */
typedef struct Wrapper {
    char unit[UNIT_NAME_SIZE]; /* or "" */
    pid_t conmon, client;      /* or 0 */
    bool starting;             /* the command that started it still runs, so the main process may change */
} Wrapper;

void wrapper_find(const ContainerState *container, Wrapper *ret);
