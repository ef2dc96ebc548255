#include "linux/own-memory.h"

#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>

static bool is_locked;

void own_memory_lock(void)
{
    is_locked = mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
}

/* The kernel refuses to discard locked pages, so malloc could give back only the end of its heap. */
void own_memory_trim(void)
{
    if (is_locked)
        munlockall();
    malloc_trim(0);
    if (is_locked)
        own_memory_lock();
}
