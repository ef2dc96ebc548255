/* Reads the command line of `docker` or `podman`. It does no I/O. */
#pragma once

#include "linux/containers/api.h"

/* A `run` or `start` of a container on this host. */
typedef struct ContainerClient {
    char name[CONTAINER_NAME_SIZE]; /* a name or an ID; "" if the engine is left to choose it */
    bool attached;                  /* it stays until the container ends */
} ContainerClient;

/* `arguments` is the text of /proc/PID/cmdline plus one more NUL. Returns false for any other command. */
bool container_client_parse(const char *arguments, size_t length, ContainerClient *ret);
bool container_client_names(const ContainerClient *client, const ContainerState *container);
