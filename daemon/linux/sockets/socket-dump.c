/* Reads the state of sockets through sock_diag(7). */
#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include "linux/file.h"
#include "linux/sockets/socket-state.h"

/* netinet/tcp.h has these, but an older tcp_info that clashes with the kernel's. */
#define STATE_ESTABLISHED 1
#define STATE_CLOSE_WAIT 8
#define STATE_LISTEN 10
#define STATES (1 << STATE_ESTABLISHED | 1 << STATE_CLOSE_WAIT | 1 << STATE_LISTEN)

/* The kernel fills no more than this at a time, unless it is offered more. */
#define REPLY_SIZE 8192

/* Copies up to `size` bytes of the attribute that follows a header of `header_size`. Returns how many. */
static size_t attribute_copy(const struct nlmsghdr *message, size_t header_size, int type, void *ret,
                             size_t size)
{
    for (size_t at = NLMSG_SPACE(header_size); at + sizeof(struct rtattr) <= message->nlmsg_len;) {
        const struct rtattr *attribute = (const void *)((const char *)message + at);
        if (attribute->rta_len < sizeof(*attribute) || at + attribute->rta_len > message->nlmsg_len)
            break;
        if (attribute->rta_type == type) {
            size = MIN(size, attribute->rta_len - sizeof(*attribute));
            memcpy(ret, attribute + 1, size);
            return size;
        }
        at += RTA_ALIGN(attribute->rta_len);
    }
    return 0;
}

static void tcp_parse(const struct nlmsghdr *message, SocketState *state)
{
    const struct inet_diag_msg *socket = NLMSG_DATA(message);
    attribute_copy(message, sizeof(*socket), INET_DIAG_INFO, &state->tcp, sizeof(state->tcp));
    state->inode = socket->idiag_inode;
    state->port = ntohs(socket->id.idiag_sport);
    state->listens = socket->idiag_state == STATE_LISTEN;
    /* The peer's FIN counts as a byte. */
    state->has_input = socket->idiag_rqueue > (socket->idiag_state == STATE_CLOSE_WAIT ? 1U : 0U);
    state->has_output = state->tcp.tcpi_notsent_bytes > 0;
}

static void unix_parse(const struct nlmsghdr *message, SocketState *state)
{
    const struct unix_diag_msg *socket = NLMSG_DATA(message);
    struct unix_diag_rqlen queues = { 0 };
    char path[SOCKET_ADDRESS_SIZE];
    attribute_copy(message, sizeof(*socket), UNIX_DIAG_RQLEN, &queues, sizeof(queues));
    socket_state_set_name(state, path,
                          attribute_copy(message, sizeof(*socket), UNIX_DIAG_NAME, path, sizeof(path)));
    state->inode = socket->udiag_ino;
    state->listens = socket->udiag_state == STATE_LISTEN;
    state->has_input = queues.udiag_rqueue > 0;
    state->has_output = !state->listens && queues.udiag_wqueue > 0;
}

static int request_send(int fd, int family, uint16_t port)
{
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_req_v2 tcp;
            struct unix_diag_req local;
        };
    } request = { .header = { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 } };

    if (family == AF_UNIX)
        request.local = (struct unix_diag_req){ .sdiag_family = AF_UNIX,
                                                .udiag_states = STATES,
                                                .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN };
    else
        request.tcp = (struct inet_diag_req_v2){ .sdiag_family = (uint8_t)family,
                                                 .sdiag_protocol = IPPROTO_TCP,
                                                 .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                                 .idiag_states = STATES,
                                                 .id.idiag_sport = htons(port) };
    return send(fd, &request, sizeof(request), 0) < 0 ? -errno : 0;
}

int sockets_dump(int family, uint16_t port, SocketVisit visit, void *userdata)
{
    _cleanup_close_ int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    int r = fd < 0 ? -errno : request_send(fd, family, port);
    if (r < 0)
        return r;

    for (;;) {
        _Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
        ssize_t n = recv(fd, reply, sizeof(reply), 0);
        if (n <= 0)
            return n < 0 ? -errno : -EIO;

        for (size_t at = 0; at + sizeof(struct nlmsghdr) <= (size_t)n;) {
            const struct nlmsghdr *message = (const void *)(reply + at);
            if (message->nlmsg_len < NLMSG_LENGTH(sizeof(int)) || at + message->nlmsg_len > (size_t)n)
                return -EBADMSG;
            /* Both begin with a negative errno, or 0. */
            if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
                return *(const int *)NLMSG_DATA(message);

            SocketState state = { .family = family };
            (family == AF_UNIX ? unix_parse : tcp_parse)(message, &state);
            visit(&state, userdata);
            at += NLMSG_ALIGN(message->nlmsg_len);
        }
    }
}
