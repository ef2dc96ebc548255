/* The socket between `memgov job` and `memgov run`. It is abstract, so nothing is left to clean up. */
#pragma once

#include "cmd/run/jobs/job-message.h"

#define JOB_SOCKET_NAME_SIZE 32

/* Returns a non-blocking listening socket. */
int job_socket_listen(char ret_name[JOB_SOCKET_NAME_SIZE]);
/* Anybody can connect, so the caller must check the peer. */
int job_socket_accept(int listen_fd, pid_t *ret_peer);
int job_socket_connect(const char *name);

int job_socket_send(int fd, JobMessage message);
/* Returns -ECONNRESET when the peer has gone. */
int job_socket_receive(int fd, JobMessage *ret);
