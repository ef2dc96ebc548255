/* The memory cgroup that memgov itself is in, v1 or v2, such as a container's. It is only read. */
#pragma once

#include "linux/proc/parse.h"

typedef struct Enclosure {
    int kills_fd; /* the host's counter where the group has none */
    int stat_fd;
} Enclosure;

/* What cannot be opened reads as zero. */
void enclosure_open(Enclosure *enclosure);
void enclosure_close(Enclosure *enclosure);

uint64_t enclosure_oom_kills(const Enclosure *enclosure);
void enclosure_files(const Enclosure *enclosure, uint64_t *ret_cache, uint64_t *ret_refaults);
