#include "linux/proc/pipes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/proc/proc.h"

#define FDS_MAX 512

typedef struct Channel {
    uint64_t inode;
    bool is_socket, is_read, is_standard;
} Channel;

typedef struct Channels {
    Channel items[FDS_MAX];
    size_t n;
} Channels;

/* The number in a link such as "pipe:[1234]", or 0. */
static uint64_t link_inode(int dir_fd, const char *path, const char *prefix)
{
    char link[64] = "";
    const char *number =
        readlinkat(dir_fd, path, link, sizeof(link) - 1) > 0 ? startswith(link, prefix) : NULL;
    return number ? column_get(number, 0) : 0;
}

Streams streams_read(pid_t pid)
{
    return (Streams){
        .input = link_inode(AT_FDCWD, proc_path(pid, "fd/0").text, "pipe:["),
        .output = link_inode(AT_FDCWD, proc_path(pid, "fd/1").text, "pipe:["),
        .errors = link_inode(AT_FDCWD, proc_path(pid, "fd/2").text, "pipe:["),
    };
}

static void channels_read(pid_t pid, Channels *channels)
{
    _cleanup_closedir_ DIR *fds = opendir(proc_path(pid, "fd").text);
    struct dirent *entry;
    channels->n = 0;
    for (size_t i = 0; fds && i < FDS_MAX && (entry = readdir(fds)); i++) {
        uint64_t pipe = link_inode(dirfd(fds), entry->d_name, "pipe:["),
                 inode = pipe ?: link_inode(dirfd(fds), entry->d_name, "socket:[");

        /* The link's own mode tells which end of a pipe it is. */
        struct stat status;
        if (inode > 0 && fstatat(dirfd(fds), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            channels->items[channels->n++] =
                (Channel){ inode, .is_socket = pipe == 0, .is_read = status.st_mode & S_IRUSR,
                           .is_standard = column_get(entry->d_name, 0) <= STDERR_FILENO };
    }
}

static bool channels_have(const Channels *channels, uint64_t inode, bool is_read)
{
    ARRAY_FOREACH(channel, channels->items, channels->n)
        if (channel->inode == inode && channel->is_read == is_read)
            return true;
    return false;
}

bool proc_has_peer(pid_t pid, pid_t parent)
{
    _cleanup_free_ Channels *own = malloc(sizeof(Channels));
    _cleanup_free_ Channels *parents = malloc(sizeof(Channels));
    if (!own || !parents)
        return false;

    channels_read(pid, own);
    channels_read(parent, parents);
    ARRAY_FOREACH(channel, own->items, own->n)
        if (channel->is_read && !channels_have(parents, channel->inode, true) &&
            (channel->is_socket ? !channel->is_standard : channels_have(parents, channel->inode, false)))
            return true;
    return false;
}
