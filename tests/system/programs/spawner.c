/* Holds 64 MiB, and lingers for a second between vfork and exit, as Go and posix_spawn do on a busy host. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char memory[64 << 20];
static char stack[64 << 10] __attribute__((aligned(16)));

static int linger(void *unused)
{
    (void)unused;
    return (int)sleep(1);
}

int main(void)
{
    memset(memory, 1, sizeof(memory));
    if (clone(linger, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, memory) < 0)
        return 1;
    return wait(NULL) < 0;
}
