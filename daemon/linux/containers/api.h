/* Reads the replies of Docker's API, which Podman serves too. It does no I/O, and trusts no value. */
#pragma once

#include <sys/types.h>

#include "base/json-get.h"

#define CONTAINER_ID_SIZE 65
#define CONTAINER_NAME_SIZE 256

/* Only these have to be well formed, since they go into requests and paths. */
bool container_id_is_valid(const char *id);

typedef struct ContainerState {
    char id[CONTAINER_ID_SIZE], name[CONTAINER_NAME_SIZE];
    pid_t pid; /* 0 unless it runs */
    bool paused;
    bool auto_remove; /* it was started with --rm */
} ContainerState;

/* Reads the reply to GET /containers/ID/json. */
int container_state_parse(const json_t *reply, ContainerState *ret);

typedef enum ContainerChange {
    CONTAINER_CHANGED,
    CONTAINER_STOPPING, /* it was sent a signal that usually ends it; only Docker tells */
    CONTAINER_OOM,      /* the kernel killed one of its processes */
    CONTAINER_KILLED,   /* it ended by SIGKILL */
    CONTAINER_EXITED,   /* it ended otherwise */
} ContainerChange;

/* Reads a line of GET /events. Returns the container's ID, or NULL if the line is about something else. */
const char *container_event_parse(const json_t *line, ContainerChange *ret);

/*
 * Given the cgroup of a container's process, returns the length of the part that is the container's own, or 0
 * if it has none. Every driver puts the ID in that cgroup's name.
 */
size_t container_cgroup_length(const char *path, const char *id);
