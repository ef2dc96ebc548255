#include "linux/sockets/serving.h"

#include <sys/socket.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/proc/traits.h"

#define SURVEY_USEC SECONDS(2)
/* A client that has connected sends its request by then, unless it only keeps a connection in stock. */
#define FIRST_REQUEST_MSEC 1000
/* Where the kernel does not show who spoke last, a connection counts as work until it was quiet this long. */
#define UNSURE_MSEC 5000
#define HANDSHAKE_SEGMENTS 2

typedef struct Check {
    Serving *serving;
    uint64_t now_usec;
    bool busy;
} Check;

bool tcp_awaits_answer(const struct tcp_info *info)
{
    uint32_t n_in = info->tcpi_data_segs_in, n_out = info->tcpi_data_segs_out;
    uint32_t request_msec = info->tcpi_last_data_recv, answer_msec = info->tcpi_last_data_sent;
    if (n_in == 0)
        return request_msec < FIRST_REQUEST_MSEC;
    if (n_out == 0 || request_msec != answer_msec)
        return n_out == 0 || request_msec < answer_msec;

    /* Both fell in one clock tick. A request that followed the answer would have acknowledged it. */
    if (info->tcpi_unacked > 0 || info->tcpi_last_ack_recv < request_msec)
        return false;
    /* So a client that has acknowledged each answer with an empty segment did not ask again at once. */
    uint64_t n_acks = less_by(info->tcpi_segs_in, (uint64_t)n_in + HANDSHAKE_SEGMENTS);
    return n_acks < MAX(n_in, less_by(n_out, n_in)) && request_msec < UNSURE_MSEC;
}

/* An accepted connection has the local address of its listener, which an outgoing one does not. */
static bool is_accepted(const Serving *serving, const SocketState *state)
{
    ARRAY_FOREACH(listener, serving->listeners.items, serving->listeners.n)
        if (listener->family == state->family &&
            (state->family == AF_UNIX ? streq(listener->address, state->name)
                                      : listener->port == state->port))
            return true;
    return false;
}

static bool unix_was_active(Check *check, const SocketState *state)
{
    Serving *serving = check->serving;
    UnixConnection *known = NULL;
    ARRAY_FOREACH(connection, serving->unix_connections, serving->n_unix_connections)
        if (connection->inode == state->inode)
            known = connection;
    if (!known) {
        if (ARRAY_RESERVE(serving->unix_connections, serving->unix_connections_capacity,
                          serving->n_unix_connections + 1) < 0)
            return true;
        known = &serving->unix_connections[serving->n_unix_connections++];
        *known = (UnixConnection){ .inode = state->inode, .active_usec = check->now_usec };
    }

    known->present = true;
    if (state->has_input || state->has_output)
        known->active_usec = check->now_usec;
    return check->now_usec < known->active_usec + MSEC(UNSURE_MSEC);
}

static void unix_connections_prune(Serving *serving)
{
    size_t n = 0;
    ARRAY_FOREACH(connection, serving->unix_connections, serving->n_unix_connections)
        if (connection->present)
            serving->unix_connections[n++] =
                (UnixConnection){ connection->inode, connection->active_usec, false };
    serving->n_unix_connections = n;
}

/* A server that does not wait for more from a connection is still working on what it got. */
static bool unix_connections_are_awaited(const Serving *serving)
{
    _cleanup_(map_done) Map inodes = { 0 };
    ARRAY_FOREACH(connection, serving->unix_connections, serving->n_unix_connections)
        if (map_put(&inodes, connection->inode, &inodes) < 0)
            return false;

    ARRAY_FOREACH(pid, serving->pids.items, inodes.n > 0 ? serving->pids.n : 0) {
        Traits traits;
        traits_read(*pid, &inodes, &traits);
        ARRAY_FOREACH(socket, traits.listeners, traits.n_listeners)
            if (socket->use == LISTENER_HELD)
                return false;
    }
    return true;
}

static void socket_judge(const SocketState *state, void *userdata)
{
    Check *check = userdata;
    const Serving *serving = check->serving;
    if (!socket_fds_find(&serving->held, state->inode))
        return;

    /* The queue of a listener that another process holds too outlives this one. */
    if (state->listens)
        check->busy |= state->has_input && !socket_fds_find(&serving->held_by_relatives, state->inode);
    else if (is_accepted(serving, state))
        check->busy |= state->family == AF_UNIX
                           ? unix_was_active(check, state)
                           : state->has_input || state->has_output || tcp_awaits_answer(&state->tcp);
}

static bool shares_our_network(pid_t pid)
{
    char ours[64] = "", theirs[64] = "";
    /* A kernel without network namespaces has neither link. */
    if (readlink(proc_path(0, "ns/net").text, ours, sizeof(ours) - 1) < 0)
        return true;
    return readlink(proc_path(pid, "ns/net").text, theirs, sizeof(theirs) - 1) > 0 && streq(ours, theirs);
}

/* A master may accept connections and pass them on, as Node's cluster does. PID 1 listens for many others. */
static int listeners_survey(Serving *serving)
{
    pid_t pid = serving->held.items[0].pid;
    ListenSockets *listeners = &serving->listeners;
    int r = listen_sockets_read(pid, listeners);
    socket_fds_read(serving->relatives.items, serving->relatives.n, &serving->held_by_relatives);
    serving->can_dump = shares_our_network(pid);

    size_t n = 0;
    ARRAY_FOREACH(listener, listeners->items, listeners->n) {
        const SocketFd *relative = socket_fds_find(&serving->held_by_relatives, listener->inode);
        if (socket_fds_find(&serving->held, listener->inode) || (relative && relative->pid != 1))
            listeners->items[n++] = *listener;
    }
    listeners->n = n;
    return r;
}

static int listeners_dump(Check *check)
{
    const ListenSockets *listeners = &check->serving->listeners;
    ARRAY_FOREACH(listener, listeners->items, listeners->n) {
        const ListenSocket *first = listeners->items;
        while (first->family != listener->family || first->port != listener->port)
            first++;
        int r = first == listener ? sockets_dump(listener->family, listener->port, socket_judge, check) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

static bool has_unix_listener(const Serving *serving)
{
    ARRAY_FOREACH(listener, serving->listeners.items, serving->listeners.n)
        if (listener->family == AF_UNIX)
            return true;
    return false;
}

/*
 * A duplicate delays the server's close() a little, so sock_diag comes first where it sees everything. It may
 * miss an accepted Unix socket, which belongs to the network namespace of its client.
 */
static int sockets_judge(Check *check)
{
    Serving *serving = check->serving;
    bool dump_first = serving->can_dump && !has_unix_listener(serving);
    int r = dump_first ? listeners_dump(check) : -EOPNOTSUPP;
    if (r < 0 && serving->listeners.n > 0)
        r = sockets_inspect(&serving->held, socket_judge, check);
    if (r < 0 && !dump_first && (serving->can_dump || serving->listeners.n == 0))
        r = listeners_dump(check);
    unix_connections_prune(serving);
    return r;
}

/* Whether a socket was opened during the check, which may be a connection that has left the accept queue. */
static int socket_was_missed(Serving *serving)
{
    int r = socket_fds_read(serving->pids.items, serving->pids.n, &serving->held_after);
    ARRAY_FOREACH(socket, serving->held_after.items, serving->held_after.n)
        if (!socket_fds_find(&serving->held, socket->inode))
            return 1;
    return r;
}

int serving_check(Serving *serving)
{
    Check check = { serving, now_usec(), false };
    int r = socket_fds_read(serving->pids.items, serving->pids.n, &serving->held);
    if (r < 0 || serving->held.n == 0)
        return r;

    if (serving->surveyed_usec == 0 || check.now_usec >= serving->surveyed_usec + SURVEY_USEC) {
        r = listeners_survey(serving);
        serving->surveyed_usec = r < 0 ? 0 : now_usec();
    }
    if (r >= 0)
        r = sockets_judge(&check);
    if (r < 0 || serving->listeners.n == 0)
        return r;
    return check.busy || !unix_connections_are_awaited(serving) ? 1 : socket_was_missed(serving);
}

void serving_done(Serving *serving)
{
    pids_done(&serving->pids);
    pids_done(&serving->relatives);
    socket_fds_done(&serving->held);
    socket_fds_done(&serving->held_after);
    socket_fds_done(&serving->held_by_relatives);
    listen_sockets_done(&serving->listeners);
    free(serving->unix_connections);
}
