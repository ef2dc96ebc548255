/* Makes allocations fail as often, in 255, as the first byte of the file $FAILING_MALLOC says. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t nmemb, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *ptr, size_t size) __asm__("__libc_realloc");

static const volatile unsigned char *odds;

__attribute__((constructor)) static void odds_map(void)
{
    const char *path = getenv("FAILING_MALLOC");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;

    void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    odds = page == MAP_FAILED ? NULL : page;
    close(fd);

    /* Hooks are not under test. */
    unsetenv("LD_PRELOAD");
}

static bool fails(void)
{
    static atomic_uint n_calls;
    if (!odds || (++n_calls * 2654435761U >> 16) % 255 >= *odds)
        return false;

    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return fails() ? NULL : libc_realloc(ptr, size);
}
