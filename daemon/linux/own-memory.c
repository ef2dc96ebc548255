#include "linux/own-memory.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel maps nothing else within 1 MiB of the main stack. */
#define STACK_TRIM_SIZE ((size_t)256 * 1024)

static bool is_locked;

void own_memory_lock(void)
{
    is_locked = mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
}

/* Loading a policy goes far deeper than governing does. A page is left for the frames of these calls. */
static void stack_trim(void)
{
    size_t page = (size_t)getpagesize();
    char *frame = __builtin_frame_address(0);
    madvise(frame - (uintptr_t)frame % page - page - STACK_TRIM_SIZE, STACK_TRIM_SIZE, MADV_DONTNEED);
}

/* The kernel refuses to discard locked pages, so malloc could give back only the end of its heap. */
void own_memory_trim(void)
{
    if (is_locked)
        munlockall();
    malloc_trim(0);
    stack_trim();
    if (is_locked)
        own_memory_lock();
}
