#include "linux/thread-pool.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/list.h"
#include "linux/file.h"

/* Enough that a few stalled workers cannot hold up the errands about all others. */
#define THREADS_MOST 32
#define STACK_SIZE ((size_t)256 * 1024)

struct Errands {
    sd_event_source *source;
    int fd;
    Errand *outstanding; /* the loop's alone */

    pthread_mutex_t lock; /* for all below */
    Errand *waiting, **waiting_end;
    Errand *finished;
    unsigned n_threads;
};

static void *thread_main(void *userdata)
{
    Errands *errands = userdata;
    pthread_mutex_lock(&errands->lock);

    for (Errand *errand; (errand = errands->waiting);) {
        errands->waiting = errand->queued_next;
        if (!errands->waiting)
            errands->waiting_end = &errands->waiting;

        pthread_mutex_unlock(&errands->lock);
        errand->work(errand);
        pthread_mutex_lock(&errands->lock);

        errand->queued_next = errands->finished;
        errands->finished = errand;
        eventfd_write(errands->fd, 1);
    }

    errands->n_threads--;
    pthread_mutex_unlock(&errands->lock);
    return NULL;
}

static int thread_start(Errands *errands)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int r = -pthread_create(&thread, &attributes, thread_main, errands);
    pthread_attr_destroy(&attributes);

    errands->n_threads += r == 0;
    return r;
}

int errand_start(Errands *errands, Errand *errand)
{
    pthread_mutex_lock(&errands->lock);
    int r = errands->n_threads < THREADS_MOST ? thread_start(errands) : 0;
    if (errands->n_threads > 0) {
        r = 0;
        errand->queued_next = NULL;
        *errands->waiting_end = errand;
        errands->waiting_end = &errand->queued_next;
        LIST_PREPEND(errands->outstanding, errand);
    }
    pthread_mutex_unlock(&errands->lock);
    return r;
}

void errands_disown(Errands *errands, const void *owner)
{
    LIST_FOREACH(errand, errands->outstanding)
        if (errand->owner == owner)
            errand->owner = NULL;
}

static int on_finished(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    Errands *errands = userdata;
    eventfd_t count;
    eventfd_read(fd, &count);

    pthread_mutex_lock(&errands->lock);
    Errand *finished = TAKE_PTR(errands->finished);
    pthread_mutex_unlock(&errands->lock);

    while (finished) {
        Errand *errand = finished;
        finished = errand->queued_next;
        LIST_REMOVE(errands->outstanding, errand);
        errand->done(errand);
    }
    return 0;
}

int errands_new(sd_event *event, Errands **ret)
{
    _cleanup_close_ int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    _cleanup_free_ Errands *errands = fd >= 0 ? calloc(1, sizeof(Errands)) : NULL;
    if (!errands)
        return -errno;

    int r = sd_event_add_io(event, &errands->source, fd, EPOLLIN, on_finished, errands);
    if (r < 0)
        return r;

    pthread_mutex_init(&errands->lock, NULL);
    errands->fd = TAKE_FD(fd);
    errands->waiting_end = &errands->waiting;
    *ret = TAKE_PTR(errands);
    return 0;
}

void errands_free(Errands *errands)
{
    if (!errands)
        return;

    sd_event_source_disable_unref(errands->source);
    pthread_mutex_lock(&errands->lock);
    bool in_use = errands->n_threads > 0;
    pthread_mutex_unlock(&errands->lock);

    /* A stuck thread cannot be waited for. It keeps what it needs until the process exits. */
    if (in_use)
        return;

    LIST_FOREACH(errand, errands->outstanding) {
        errand->owner = NULL;
        errand->done(errand);
    }
    pthread_mutex_destroy(&errands->lock);
    fd_close(errands->fd);
    free(errands);
}
