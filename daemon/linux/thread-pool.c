#include "linux/thread-pool.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "linux/file.h"
#include "linux/own-memory.h"
#include "linux/timer.h"

/* Enough that tasks blocked on a few stalled workers cannot delay the tasks for all other workers. */
#define THREADS_MAX 32
/* Each costs a stack, so more than these start only if no task ends in time. */
#define THREADS_USUAL 2
#define STALL_USEC MSEC(10)
#define STACK_SIZE ((size_t)256 * 1024)

/* After this many tasks, as when a large pool is adopted, their memory is worth giving back. */
#define TRIM_TASKS 256
#define TRIM_USEC SECONDS(5) /* and after any, but no more often than this */

/* The stack is memgov's own, since the C library would keep 16 KiB of each for ever. */
typedef struct Thread {
    struct Thread *next;
    ThreadPool *pool;
    pthread_t id;
    char *stack;
} Thread;

struct ThreadPool {
    sd_event_source *source;
    sd_event_source *stall_timer; /* NULL until it is needed */
    int fd;
    ThreadTask *outstanding; /* used by the event loop only */
    uint64_t trimmed_usec;
    size_t n_done; /* since the last trim; likewise */

    pthread_mutex_t lock; /* protects the fields below */
    ThreadTask *waiting, **waiting_end;
    ThreadTask *finished;
    Thread *ended; /* yet to be joined */
    unsigned n_threads;
    bool progressed; /* a task has ended since stall_timer was armed */
    bool is_timed;   /* stall_timer is armed */
};

static void *thread_main(void *userdata)
{
    Thread *thread = userdata;
    ThreadPool *threads = thread->pool;
    pthread_mutex_lock(&threads->lock);

    for (ThreadTask *task; (task = threads->waiting);) {
        threads->waiting = task->queued_next;
        if (!threads->waiting)
            threads->waiting_end = &threads->waiting;

        pthread_mutex_unlock(&threads->lock);
        task->work(task);
        pthread_mutex_lock(&threads->lock);

        task->queued_next = threads->finished;
        threads->finished = task;
        threads->progressed = true;
        if (threads->waiting)
            eventfd_write(threads->fd, 1);
    }

    thread->next = threads->ended;
    threads->ended = thread;
    threads->n_threads--;
    eventfd_write(threads->fd, 1);
    pthread_mutex_unlock(&threads->lock);
    return NULL;
}

static void thread_free(Thread *thread)
{
    munmap(thread->stack, STACK_SIZE);
    free(thread);
}

static void threads_join(Thread *ended)
{
    for (Thread *next; ended; ended = next) {
        next = ended->next;
        pthread_join(ended->id, NULL);
        thread_free(ended);
    }
}

static int thread_start(ThreadPool *threads)
{
    Thread *thread = malloc(sizeof(Thread));
    if (!thread)
        return -ENOMEM;
    thread->pool = threads;
    thread->stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (thread->stack == MAP_FAILED) {
        free(thread);
        return -ENOMEM;
    }

    size_t guard = (size_t)getpagesize();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, thread->stack + guard, STACK_SIZE - guard);
    int r = mprotect(thread->stack, guard, PROT_NONE) < 0
                ? -errno
                : -pthread_create(&thread->id, &attributes, thread_main, thread);
    pthread_attr_destroy(&attributes);

    threads->n_threads += r == 0;
    if (r < 0)
        thread_free(thread);
    return r;
}

static int stall_timer_arm(ThreadPool *threads);

static int on_stall_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    ThreadPool *threads = userdata;
    pthread_mutex_lock(&threads->lock);
    for (ThreadTask *task = threads->waiting; task && !threads->progressed; task = task->queued_next)
        if (threads->n_threads == THREADS_MAX || thread_start(threads) < 0)
            break;

    threads->is_timed = false;
    if (threads->waiting && threads->n_threads < THREADS_MAX)
        stall_timer_arm(threads);
    pthread_mutex_unlock(&threads->lock);
    return 0;
}

static int stall_timer_arm(ThreadPool *threads)
{
    int r = threads->stall_timer ? 0
                                 : timer_new(sd_event_source_get_event(threads->source), on_stall_timer,
                                             threads, &threads->stall_timer);
    if (r < 0 || threads->is_timed)
        return r;

    timer_arm(threads->stall_timer, now_usec() + STALL_USEC);
    threads->is_timed = true;
    threads->progressed = false;
    return 0;
}

int thread_pool_submit(ThreadPool *threads, ThreadTask *task)
{
    pthread_mutex_lock(&threads->lock);
    bool starts = threads->n_threads < THREADS_USUAL ||
                  (threads->n_threads < THREADS_MAX && stall_timer_arm(threads) < 0);
    int r = starts ? thread_start(threads) : 0;
    if (threads->n_threads > 0) {
        r = 0;
        task->queued_next = NULL;
        *threads->waiting_end = task;
        threads->waiting_end = &task->queued_next;
        LIST_PREPEND(threads->outstanding, task);
    }
    pthread_mutex_unlock(&threads->lock);
    return r;
}

void thread_pool_disown(ThreadPool *threads, const void *owner)
{
    LIST_FOREACH(task, threads->outstanding)
        if (task->owner == owner)
            task->owner = NULL;
}

static int on_finished(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    ThreadPool *threads = userdata;
    eventfd_t count;
    eventfd_read(fd, &count);

    pthread_mutex_lock(&threads->lock);
    ThreadTask *finished = TAKE_PTR(threads->finished);
    Thread *ended = TAKE_PTR(threads->ended);
    pthread_mutex_unlock(&threads->lock);
    threads_join(ended);

    while (finished) {
        ThreadTask *task = finished;
        finished = task->queued_next;
        LIST_REMOVE(threads->outstanding, task);
        task->done(task);
        threads->n_done++;
    }

    if (!threads->outstanding &&
        (threads->n_done >= TRIM_TASKS || now_usec() >= threads->trimmed_usec + TRIM_USEC)) {
        own_memory_trim();
        threads->trimmed_usec = now_usec();
        threads->n_done = 0;
    }
    return 0;
}

int thread_pool_new(sd_event *event, ThreadPool **ret)
{
    _cleanup_close_ int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    _cleanup_free_ ThreadPool *threads = fd >= 0 ? calloc(1, sizeof(ThreadPool)) : NULL;
    if (!threads)
        return -errno;

    int r = sd_event_add_io(event, &threads->source, fd, EPOLLIN, on_finished, threads);
    if (r < 0)
        return r;

    pthread_mutex_init(&threads->lock, NULL);
    threads->trimmed_usec = now_usec();
    threads->fd = TAKE_FD(fd);
    threads->waiting_end = &threads->waiting;
    *ret = TAKE_PTR(threads);
    return 0;
}

void thread_pool_free(ThreadPool *threads)
{
    if (!threads)
        return;

    sd_event_source_disable_unref(threads->source);
    sd_event_source_disable_unref(threads->stall_timer);
    pthread_mutex_lock(&threads->lock);
    bool in_use = threads->n_threads > 0;
    pthread_mutex_unlock(&threads->lock);

    /* A blocked thread cannot be waited for, so leak the pool that it uses until the process exits. */
    if (in_use)
        return;

    threads_join(threads->ended);
    LIST_FOREACH(task, threads->outstanding) {
        task->owner = NULL;
        task->done(task);
    }
    pthread_mutex_destroy(&threads->lock);
    fd_close(threads->fd);
    free(threads);
}
