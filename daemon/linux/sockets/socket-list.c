#include "linux/sockets/socket-list.h"

#include <arpa/inet.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/proc/proc.h"

#define TCP_STATE_LISTEN 0x0A
#define UNIX_FLAG_LISTENS 0x10000

static int inode_compare(const void *a, const void *b)
{
    uint64_t of_a = ((const SocketFd *)a)->inode, of_b = ((const SocketFd *)b)->inode;
    return (of_a > of_b) - (of_a < of_b);
}

static int process_sockets_add(pid_t pid, SocketFds *fds)
{
    _cleanup_closedir_ DIR *directory = opendir(proc_path(pid, "fd").text);
    if (!directory)
        return errno == ENOENT || errno == ESRCH ? 0 : -errno;

    for (struct dirent *entry; (entry = readdir(directory));) {
        char link[64] = "";
        if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) < 0 && errno == EACCES)
            return -EACCES;
        const char *number = startswith(link, "socket:[");
        if (!number)
            continue;
        if (ARRAY_RESERVE(fds->items, fds->capacity, fds->n + 1) < 0)
            return -ENOMEM;
        fds->items[fds->n++] = (SocketFd){ column_get(number, 0), pid, (int)column_get(entry->d_name, 0) };
    }
    return 0;
}

/* The descriptors of a process that is exiting belong to root. */
static bool process_has_exited(pid_t pid)
{
    ProcMemory memory;
    return proc_memory_read(pid, &memory) < 0 || memory.mapped == 0;
}

int socket_fds_read(const pid_t *pids, size_t n_pids, SocketFds *fds)
{
    int error = 0;
    fds->n = 0;
    ARRAY_FOREACH(pid, pids, n_pids) {
        int r = process_sockets_add(*pid, fds);
        if (r < 0 && !(r == -EACCES && process_has_exited(*pid)))
            error = r;
    }
    if (fds->n == 0)
        return error;

    qsort(fds->items, fds->n, sizeof(SocketFd), inode_compare);
    size_t n = 1;
    for (size_t i = 1; i < fds->n; i++)
        if (fds->items[i].inode != fds->items[n - 1].inode)
            fds->items[n++] = fds->items[i];
    fds->n = n;
    return error;
}

const SocketFd *socket_fds_find(const SocketFds *fds, uint64_t inode)
{
    SocketFd key = { .inode = inode };
    return fds->n > 0 ? bsearch(&key, fds->items, fds->n, sizeof(SocketFd), inode_compare) : NULL;
}

void socket_fds_done(SocketFds *fds)
{
    free(fds->items);
    *fds = (SocketFds){ 0 };
}

static const char *column_at(const char *line, size_t index)
{
    for (line += strspn(line, " "); index > 0; index--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

/* The kernel prints an address as 32-bit words in the host's byte order, and then a colon and the port. */
static void tcp_address_parse(const char *text, ListenSocket *socket)
{
    uint32_t words[4] = { 0 };
    size_t length = strcspn(text, ":");
    for (size_t i = 0; i < MIN(length / 8, ELEMENTSOF(words)); i++)
        words[i] = (uint32_t)strtoul(short_text("%.8s", text + 8 * i).text, NULL, 16);
    socket->port = text[length] ? (uint16_t)strtoul(text + length + 1, NULL, 16) : 0;

    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(socket->family, words, host, sizeof(host));
    snprintf(socket->address, sizeof(socket->address), socket->family == AF_INET6 ? "[%s]:%u" : "%s:%u", host,
             socket->port);
}

/* A kernel without IPv6 has no table for it. */
static int table_read(pid_t pid, const char *name, int family, ListenSockets *sockets)
{
    _cleanup_fclose_ FILE *file = fopen(proc_path(pid, name).text, "re");
    char line[512];
    if (!file || !fgets(line, sizeof(line), file))
        return file || errno == ENOENT || errno == ESRCH ? 0 : -errno;

    while (fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = '\0';
        unsigned long state = strtoul(column_at(line, 3), NULL, 16);
        /* TCP lists its listeners before its connections, of which there may be a million. */
        if (family != AF_UNIX && state != TCP_STATE_LISTEN)
            break;
        if (family == AF_UNIX && !(state & UNIX_FLAG_LISTENS))
            continue;
        if (ARRAY_RESERVE(sockets->items, sockets->capacity, sockets->n + 1) < 0)
            return -ENOMEM;

        ListenSocket *socket = &sockets->items[sockets->n];
        *socket = (ListenSocket){ .inode = column_get(line, family == AF_UNIX ? 6 : 9), .family = family };
        if (family == AF_UNIX)
            string_copy(socket->address, sizeof(socket->address), column_at(line, 7));
        else
            tcp_address_parse(column_at(line, 1), socket);
        sockets->n += socket->inode > 0;
    }
    return 0;
}

int listen_sockets_read(pid_t pid, ListenSockets *sockets)
{
    sockets->n = 0;
    int r = table_read(pid, "net/tcp", AF_INET, sockets);
    if (r >= 0)
        r = table_read(pid, "net/tcp6", AF_INET6, sockets);
    return r < 0 ? r : table_read(pid, "net/unix", AF_UNIX, sockets);
}

void listen_sockets_done(ListenSockets *sockets)
{
    free(sockets->items);
    *sockets = (ListenSockets){ 0 };
}
