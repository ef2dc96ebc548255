/* Finds users in /etc/passwd, and then asks getent(1), which has the host's own NSS modules. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/static/static.h"

#define GETENT "/usr/bin/getent"

/* Returns the read end of its output. */
static int getent_start(const char *name, pid_t *ret)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    _cleanup_close_ int output = ends[0], input = ends[1];

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, input, STDOUT_FILENO);
    if (error == 0)
        error = posix_spawn(ret, GETENT, &actions, NULL,
                            (char *const *)(const char *[]){ "getent", "passwd", "--", name, NULL }, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0 ? TAKE_FD(output) : -error;
}

/* Takes the descriptor, which may be negative. */
static struct passwd *passwd_find(int fd, const char *name, struct passwd *entry, char *buffer, size_t size)
{
    _cleanup_fclose_ FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file) {
        fd_close(fd);
        return NULL;
    }
    for (struct passwd *found; fgetpwent_r(file, entry, buffer, size, &found) == 0;)
        if (streq(found->pw_name, name))
            return found;
    return NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size, struct passwd **ret)
{
    *ret = passwd_find(open("/etc/passwd", O_RDONLY | O_CLOEXEC), name, entry, buffer, size);
    if (*ret)
        return 0;

    pid_t pid = 0;
    int fd = getent_start(name, &pid);
    if (fd >= 0) {
        *ret = passwd_find(fd, name, entry, buffer, size);
        /* The event loop may have reaped it already. */
        waitpid(pid, NULL, 0);
    }
    return 0;
}

/*
 * The rest find nobody. libcgroup calls them for cgrules.conf, which memgov never has it
 * read, and libsystemd to name a user in a message.
 */
int static_getpwuid_r(_unused_ uid_t uid, _unused_ struct passwd *entry, _unused_ char *buffer,
                      _unused_ size_t size, struct passwd **ret)
{
    *ret = NULL;
    return 0;
}

struct passwd *static_getpwnam(_unused_ const char *name)
{
    return NULL;
}

struct passwd *static_getpwuid(_unused_ uid_t uid)
{
    return NULL;
}

struct group *static_getgrnam(_unused_ const char *name)
{
    return NULL;
}

struct group *static_getgrgid(_unused_ gid_t gid)
{
    return NULL;
}

/* sd-bus needs these for a bus over TCP. The system's bus and a user's are Unix sockets. */
int static_getaddrinfo(_unused_ const char *node, _unused_ const char *service,
                       _unused_ const struct addrinfo *hints, _unused_ struct addrinfo **ret)
{
    return EAI_FAIL;
}

void static_freeaddrinfo(_unused_ struct addrinfo *list)
{
}
