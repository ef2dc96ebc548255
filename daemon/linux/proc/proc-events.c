#include "linux/proc/proc-events.h"

#include <arpa/inet.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/quantity.h"
#include "linux/file.h"

#define BUFFER_BYTES (1 << 20)
#define DRAIN_MAX 4096
/* Compiling the filter costs as much as reading this many events, which a brief command never does. */
#define UNFILTERED_MAX 64

#define EVENT_OFFSET (NLMSG_HDRLEN + sizeof(struct cn_msg))
#define FIELD_OFFSET(field) (EVENT_OFFSET + offsetof(struct proc_event, field))

/* The event is not aligned in the datagram, so it is copied out. Returns 0 if none is queued. */
static int message_receive(int fd, uint32_t *ret_ack, struct proc_event *ret)
{
    char buffer[256] = { 0 };
    struct sockaddr_nl sender = { 0 };
    socklen_t length = sizeof(sender);
    if (recvfrom(fd, buffer, sizeof(buffer), 0, (struct sockaddr *)&sender, &length) < 0)
        return errno == EAGAIN ? 0 : -errno;
    if (sender.nl_pid != 0)
        return -EPERM;

    memcpy(ret_ack, buffer + NLMSG_HDRLEN + offsetof(struct cn_msg, ack), sizeof(*ret_ack));
    memcpy(ret, buffer + EVENT_OFFSET, sizeof(*ret));
    return 1;
}

static int request_send(int fd, enum proc_cn_mcast_op operation)
{
    char buffer[EVENT_OFFSET + sizeof(operation)];
    struct nlmsghdr outer = { .nlmsg_len = sizeof(buffer), .nlmsg_type = NLMSG_DONE };
    struct cn_msg inner = { .id = { CN_IDX_PROC, CN_VAL_PROC },
                            .ack = (uint32_t)getpid(),
                            .len = sizeof(operation) };

    memcpy(buffer, &outer, sizeof(outer));
    memcpy(buffer + NLMSG_HDRLEN, &inner, sizeof(inner));
    memcpy(buffer + EVENT_OFFSET, &operation, sizeof(operation));
    return send(fd, buffer, sizeof(buffer), 0) < 0 ? -errno : 0;
}

/* A BPF filter that drops the events of threads, so that a server that creates many does not wake memgov. */
static void filter_attach(int fd)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD_OFFSET(what)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_NONE), 11, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_EXEC), 10, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_FORK), 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD_OFFSET(event_data.fork.child_pid)),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD_OFFSET(event_data.fork.child_tgid)),
        BPF_STMT(BPF_JMP | BPF_JA, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD_OFFSET(event_data.exit.process_pid)),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIELD_OFFSET(event_data.exit.process_tgid)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    struct sock_fprog program = { ELEMENTSOF(code), code };
    setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

/* The kernel replies before send() returns, or never: it ignores other PID and user namespaces. */
static int subscribe(int fd)
{
    int r = request_send(fd, PROC_CN_MCAST_LISTEN);
    for (int i = 0; r >= 0 && i < DRAIN_MAX; i++) {
        struct proc_event event = { 0 };
        uint32_t ack = 0;
        r = message_receive(fd, &ack, &event);
        if (r == 0)
            break;
        if (r > 0 && event.what == PROC_EVENT_NONE && ack == (uint32_t)getpid() + 1)
            return -(int)event.event_data.ack.err;
    }
    return r < 0 ? r : -EOPNOTSUPP;
}

static bool event_convert(const struct proc_event *event, ProcEvent *ret)
{
    if (event->what == PROC_EVENT_FORK) {
        *ret = (ProcEvent){ PROCESS_FORKED, event->event_data.fork.child_tgid,
                            event->event_data.fork.parent_tgid, 0 };
        return event->event_data.fork.child_pid == ret->pid;
    }
    if (event->what == PROC_EVENT_EXIT) {
        *ret = (ProcEvent){ PROCESS_EXITED, event->event_data.exit.process_tgid, 0,
                            (int)event->event_data.exit.exit_code };
        return event->event_data.exit.process_pid == ret->pid;
    }
    *ret = (ProcEvent){ PROCESS_RENAMED, event->event_data.exec.process_tgid, 0, 0 };
    return event->what == PROC_EVENT_EXEC || event->what == PROC_EVENT_COMM;
}

void proc_events_drain(ProcEvents *proc_events)
{
    for (int i = 0; proc_events->source && i < DRAIN_MAX; i++) {
        struct proc_event event = { 0 };
        ProcEvent proc_event = { .change = PROCESS_EVENTS_LOST };
        uint32_t ack = 0;

        int fd = sd_event_source_get_io_fd(proc_events->source), r = message_receive(fd, &ack, &event);
        if (r == 0)
            return;
        if (++proc_events->n_received == UNFILTERED_MAX)
            filter_attach(fd);
        if (r == -ENOBUFS || (r > 0 && event_convert(&event, &proc_event)))
            proc_events->handler(&proc_event, proc_events->userdata);
    }
}

static int on_readable(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                       void *userdata)
{
    proc_events_drain(userdata);
    return 0;
}

int proc_events_open(ProcEvents *proc_events, sd_event *event)
{
    _cleanup_close_ int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
    struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;

    int size = BUFFER_BYTES;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));

    int r = subscribe(fd);
    if (r >= 0)
        r = sd_event_add_io(event, &proc_events->source, fd, EPOLLIN, on_readable, proc_events);
    if (r < 0)
        return r;

    /* On a host that forks all the time, read the events in batches. */
    sd_event_source_set_ratelimit(proc_events->source, MSEC(20), 4);
    sd_event_source_set_io_fd_own(proc_events->source, true);
    TAKE_FD(fd);
    return 0;
}

void proc_events_close(ProcEvents *proc_events)
{
    /* Linux 6.1 keeps generating events after the socket closes, unless it is told to stop. */
    if (proc_events->source)
        request_send(sd_event_source_get_io_fd(proc_events->source), PROC_CN_MCAST_IGNORE);
    proc_events->source = sd_event_source_disable_unref(proc_events->source);
}
