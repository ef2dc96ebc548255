/* Leaks 4 MiB a second into shared memory named "sessions", beside private memory that stays as it is. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1024 * 1024)
#define CHUNK_BYTES (MIB / 8)
#define CHUNKS_A_SECOND 32
#define LEAK_BYTES (480 * MIB)
#define STEADY_BYTES (4 * MIB)

int main(void)
{
    int fd = memfd_create("sessions", 0);
    if (fd < 0 || ftruncate(fd, LEAK_BYTES) < 0)
        err(2, "memfd");

    char *steady = mmap(NULL, STEADY_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *sessions = mmap(NULL, LEAK_BYTES, PROT_WRITE, MAP_SHARED, fd, 0);
    if (steady == MAP_FAILED || sessions == MAP_FAILED)
        err(2, "mmap");

    memset(steady, 1, STEADY_BYTES);
    for (size_t done = 0; done < LEAK_BYTES; done += CHUNK_BYTES) {
        memset(sessions + done, 1, CHUNK_BYTES);
        usleep(1000000 / CHUNKS_A_SECOND);
    }
    return EXIT_SUCCESS;
}
