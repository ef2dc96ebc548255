/* MAKEFLAGS, which tells make, ninja and cargo where the jobserver is. */
#pragma once

#include "base/text.h"

typedef struct JobserverAddress {
    unsigned n_jobs;
    const char *fifo;      /* or NULL; without blanks or backslashes */
    int read_fd, write_fd; /* or -1 */
} JobserverAddress;

/* Keeps all of `inherited`, which may be NULL, but its own -j and jobserver. */
void makeflags_write(Text *out, const char *inherited, const JobserverAddress *address);
