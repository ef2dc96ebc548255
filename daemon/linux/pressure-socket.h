/*
 * The manager's side of systemd's memory pressure protocol. A process connects to the socket that
 * MEMORY_PRESSURE_WATCH names, and gives memory back whenever there is something to read.
 */
#pragma once

#include <systemd/sd-event.h>

#include "linux/proc/proc.h"

typedef struct PressureSocket PressureSocket;

/* Listens at `path`. If that is NULL, it listens in a new temporary directory. */
int pressure_socket_new(sd_event *event, const char *path, PressureSocket **ret);
void pressure_socket_free(PressureSocket *socket);
const char *pressure_socket_path(const PressureSocket *socket);

/* Takes a connection that an earlier daemon left in systemd's store of descriptors. */
void pressure_socket_adopt(PressureSocket *socket, int fd);

bool pressure_socket_has(const PressureSocket *socket, pid_t pid);
/* Wakes each connection that this process has made. Returns whether there was one. */
bool pressure_socket_notify(const PressureSocket *socket, pid_t pid);
