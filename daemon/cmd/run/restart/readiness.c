#include "cmd/run/restart/readiness.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"

#define MESSAGE_MAX 4096 /* as in systemd */
#define LOOK_MIN_USEC MSEC(100)
#define LOOKED_MAX 16

typedef struct Look {
    ThreadTask task; /* owned by the watch */
    pid_t pids[LOOKED_MAX];
    size_t n_pids;
    ListenerUse use;
} Look;

static void look_work(ThreadTask *task)
{
    Look *look = CONTAINER_OF(task, Look, task);
    _cleanup_(map_done) Map listening = { 0 };
    listening_read(look->pids[0], &listening);

    ARRAY_FOREACH(pid, look->pids, look->n_pids) {
        Traits traits;
        traits_read(*pid, &listening, &traits);
        ARRAY_FOREACH(listener, traits.listeners, traits.n_listeners)
            look->use = MAX(look->use, listener->use);
    }
}

static void sign_take(ReadyWatch *watch, ReadySign sign)
{
    if (sign > watch->sign) {
        watch->sign = sign;
        workload_wake(watch->workload);
    }
}

static void look_done(ThreadTask *task)
{
    static const ReadySign signs[] = { [LISTENER_POLLED] = SIGN_POLLS, [LISTENER_ACCEPTED] = SIGN_ACCEPTS };
    _cleanup_free_ Look *look = CONTAINER_OF(task, Look, task);
    ReadyWatch *watch = task->owner;
    if (watch) {
        watch->is_reading = false;
        sign_take(watch, signs[look->use]);
    }
}

/* Looks come at growing intervals, so a command that never listens costs next to nothing. */
void ready_watch_sample(ReadyWatch *watch)
{
    const Branch *command = watch->branch;
    uint64_t now = watch->workload->governor.sample.now_usec;
    if (!command || watch->sign >= SIGN_ACCEPTS || watch->is_reading || now < watch->due_usec)
        return;

    watch->due_usec = now + MAX(less_by(now, command->member.worker.born_usec) / 8, LOOK_MIN_USEC);
    _cleanup_free_ Look *look = malloc(sizeof(Look));
    if (!look)
        return;

    *look = (Look){ .task = { .work = look_work, .done = look_done, .owner = watch } };
    LIST_FOREACH(branch, command->tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (branch->base == command && look->n_pids < LOOKED_MAX)
                look->pids[look->n_pids++] = process->pid;
    watch->is_reading =
        look->n_pids > 0 && thread_pool_submit(watch->workload->engine->threads, &look->task) == 0;
    if (watch->is_reading)
        look = NULL;
}

/* To memgov's own service manager there is one service, which neither stops nor changes its PID in a restart.
 */
static void message_take(ReadyWatch *watch, char *message)
{
    static char *const passed_on[] = { "READY=1", "RELOADING=1", "MONOTONIC_USEC=*", "STATUS=*",
                                       "ERRNO=*", "WATCHDOG=*",  "WATCHDOG_USEC=*",  "EXTEND_TIMEOUT_USEC=*",
                                       NULL };
    Text rest = TEXT_FIXED(MESSAGE_MAX + 2);
    for (char *line; (line = strsep(&message, "\n"));) {
        if (streq(line, "READY=1"))
            sign_take(watch, SIGN_NOTIFIED);
        if (strv_match(passed_on, line))
            text_addf(&rest, "%s\n", line);
    }
    if (rest.length > 0)
        sd_notify(false, rest.data);
}

/* Anybody can write to an abstract socket. A server may change its user, and a helper may be gone by now. */
static bool sender_is_trusted(const ReadyWatch *watch, const struct cmsghdr *header)
{
    struct ucred sender;
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return false;

    memcpy(&sender, CMSG_DATA(header), sizeof(sender));
    return sender.uid == geteuid() || workload_find_pid(watch->workload, sender.pid);
}

/* There is no room for descriptors, so the kernel closes them, which is the answer to BARRIER=1. */
static int on_message(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    char text[MESSAGE_MAX + 1];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = { .msg_iov = &(struct iovec){ text, MESSAGE_MAX },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof(control) };
    ssize_t n = recvmsg(fd, &message, 0);
    if (n > 0 && sender_is_trusted(userdata, CMSG_FIRSTHDR(&message))) {
        text[n] = '\0';
        message_take(userdata, text);
    }
    return 0;
}

/* The name is abstract, since an image may have no directory to write to. The kernel picks it. */
static int notify_socket_bind(ShortText *ret_name)
{
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    socklen_t size = sizeof(address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(sa_family_t)) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -errno;

    *ret_name = short_text("@%.16s", address.sun_path + 1);
    return TAKE_FD(fd);
}

int ready_watch_open(ReadyWatch *watch, Workload *workload)
{
    *watch = (ReadyWatch){ .workload = workload };
    return engine_watch_fd(workload->engine, notify_socket_bind(&watch->socket_name), EPOLLIN, on_message,
                           watch, &watch->socket);
}

void ready_watch_close(ReadyWatch *watch)
{
    thread_pool_disown(watch->workload->engine->threads, watch);
    watch->socket = sd_event_source_disable_unref(watch->socket);
}
