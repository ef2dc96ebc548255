/* Preloaded into a server that runs no application, this keeps 256 KiB for each connection that it accepts.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LEAK_BYTES (256 << 10)

static void *volatile kept;

int accept4(int listener, void *address, void *length, int flags);

int accept4(int listener, void *address, void *length, int flags)
{
    int fd = (int)syscall(SYS_accept4, listener, address, length, flags);
    if (fd >= 0 && (kept = malloc(LEAK_BYTES)))
        memset(kept, 1, LEAK_BYTES);
    return fd;
}
