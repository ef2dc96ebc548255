#include "linux/cgroup/psi.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "linux/cgroup/cgroup.h"
#include "linux/file.h"

/* The kernel's bounds on a trigger's window. Without CAP_SYS_RESOURCE it must be a multiple of 2 s. */
#define WINDOW_MIN_USEC MSEC(500)
#define WINDOW_MAX_USEC SECONDS(10)
#define WINDOW_UNPRIVILEGED_USEC SECONDS(2)

static int stall_read(const Psi *psi, uint64_t *ret_usec)
{
    char text[256];
    int r = fd_read_small(psi->fd, text, sizeof(text));
    return r < 0 ? r : pressure_parse(text, ret_usec);
}

int psi_open(Psi *psi, const char *cgroup)
{
    CgroupPath path =
        cgroup ? cgroup_file(cgroup, "memory.pressure") : (CgroupPath){ "/proc/pressure/memory" };
    psi->fd = open(path.text, O_RDWR | O_CLOEXEC);
    if (psi->fd < 0)
        psi->fd = open(path.text, O_RDONLY | O_CLOEXEC);

    uint64_t usec;
    int r = psi->fd < 0 ? -errno : stall_read(psi, &usec);
    if (r < 0)
        psi_close(psi);
    return r;
}

void psi_close(Psi *psi)
{
    psi->alarm = sd_event_source_disable_unref(psi->alarm);
    psi->fd = fd_close(psi->fd);
}

uint64_t psi_read_usec(const Psi *psi)
{
    uint64_t usec;
    return psi->fd >= 0 && stall_read(psi, &usec) == 0 ? usec : 0;
}

static int on_trigger(sd_event_source *source, _unused_ int fd, uint32_t events, void *userdata)
{
    Psi *psi = userdata;

    /* Once the cgroup is removed, the descriptor stays ready and the event loop would spin. */
    if (events & EPOLLERR)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    psi->handler(psi->userdata);
    return 0;
}

static int trigger_write(int fd, unsigned threshold, uint64_t window_usec)
{
    char text[64];
    int n = snprintf(text, sizeof(text), "some %" PRIu64 " %" PRIu64,
                     MAX(share_of(window_usec, threshold), 1), window_usec);

    /* /proc/pressure overwrites the last byte, so that must be the NUL. */
    return write(fd, text, (size_t)n + 1) < 0 ? -errno : 0;
}

int psi_add_trigger(Psi *psi, sd_event *event, unsigned threshold, uint64_t window_usec)
{
    int r = trigger_write(psi->fd, threshold, CLAMP(window_usec, WINDOW_MIN_USEC, WINDOW_MAX_USEC));
    if (r == -EINVAL)
        r = trigger_write(psi->fd, threshold, WINDOW_UNPRIVILEGED_USEC);
    return r < 0 ? r : sd_event_add_io(event, &psi->alarm, psi->fd, EPOLLPRI, on_trigger, psi);
}
