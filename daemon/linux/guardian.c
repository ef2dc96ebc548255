#include "linux/guardian.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "linux/file.h"

#define ENTRIES_MAX 8192

typedef struct UndoEntry {
    _Atomic(Undo) undo;
    _Alignas(max_align_t) char data[GUARDIAN_DATA_MAX];
} UndoEntry;

/* Lives in memory shared by memgov and the guardian, so registering needs no message and cannot block. */
struct Guardian {
    Children *children;
    pid_t pid;
    int fd;
    int n_entries;
    UndoEntry entries[ENTRIES_MAX];
};

static _Noreturn void guardian_main(Guardian *guardian, int fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    helper_rename("mg-guardian");
    fds_close_all(fd);

    /* Nothing is ever written to the pipe: read() returns when memgov exits. */
    char byte;
    while (read(fd, &byte, 1) < 0 && errno == EINTR)
        continue;

    for (int i = guardian->n_entries - 1; i >= 0; i--) {
        Undo undo = guardian->entries[i].undo;
        if (undo)
            undo(guardian->entries[i].data);
    }
    _exit(EXIT_SUCCESS);
}

int guardian_start(Children *children, Guardian **ret)
{
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) < 0)
        return -errno;
    _cleanup_close_ int reader = fds[0], writer = fds[1];

    Guardian *guardian = mmap(NULL, sizeof(Guardian), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (guardian == MAP_FAILED)
        return -errno;

    pid_t pid = fork();
    if (pid == 0)
        guardian_main(guardian, reader);
    if (pid < 0) {
        int r = -errno;
        munmap(guardian, sizeof(Guardian));
        return r;
    }

    guardian->children = children;
    guardian->pid = pid;
    guardian->fd = TAKE_FD(writer);
    *ret = guardian;
    return child_watch(children, pid, NULL, NULL);
}

void guardian_stop(Guardian *guardian)
{
    if (!guardian)
        return;

    child_end(guardian->children, guardian->pid);
    fd_close(guardian->fd);
    munmap(guardian, sizeof(Guardian));
}

int guardian_add(Guardian *guardian, Undo undo, const void *data, size_t size)
{
    if (!guardian)
        return 0;
    if (size > GUARDIAN_DATA_MAX)
        return -E2BIG;

    int i = 0;
    while (i < guardian->n_entries && guardian->entries[i].undo)
        i++;
    if (i == ENTRIES_MAX)
        return -ENOSPC;

    memcpy(guardian->entries[i].data, data, size);
    guardian->n_entries = MAX(guardian->n_entries, i + 1);
    guardian->entries[i].undo = undo;
    return i + 1;
}

int guardian_remove(Guardian *guardian, int undo_id)
{
    if (guardian && undo_id > 0)
        guardian->entries[undo_id - 1].undo = NULL;
    return 0;
}
