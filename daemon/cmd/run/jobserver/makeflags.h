/* Builds the MAKEFLAGS variable, which tells make, ninja and cargo where the jobserver is. */
#pragma once

#include "base/text.h"

typedef struct JobserverAddress {
    unsigned n_jobs;
    const char *fifo;      /* or NULL; without blanks, or anything that is special to make */
    int read_fd, write_fd; /* or -1 */
} JobserverAddress;

/* Copies `inherited` (may be NULL), with its -j and jobserver options replaced by those for `address`. */
void makeflags_write(Text *out, const char *inherited, const JobserverAddress *address);
