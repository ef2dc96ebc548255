/* The pipes and sockets that a process has open, which show whom it feeds and who feeds it. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

/* The inode of each standard stream that is a pipe, or 0. */
typedef struct Streams {
    uint64_t input, output, errors;
} Streams;

Streams streams_read(pid_t pid);

static inline bool streams_write_to(const Streams *streams, uint64_t inode)
{
    return inode != 0 && (streams->output == inode || streams->errors == inode);
}

/*
 * Whether it reads a pipe that its parent only writes, or has a socket that it did not inherit, other than a
 * standard stream. It reads up to a thousand links, so use the thread pool.
 */
bool proc_has_peer(pid_t pid, pid_t parent);
