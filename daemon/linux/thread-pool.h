/* Runs blocking work on threads, so that the event loop never blocks. Idle threads exit. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct ThreadPool ThreadPool;
typedef struct ThreadTask ThreadTask;

/* Embed this in a heap object that holds everything `work` needs. */
struct ThreadTask {
    void (*work)(ThreadTask *task); /* runs on a thread; may touch only the task's own object */
    void (*done)(ThreadTask *task); /* always runs, on the event loop; uses the result, frees the object */
    void *owner;                    /* NULL after thread_pool_disown() */

    ThreadTask *next, *prev, *queued_next;
};

int thread_pool_new(sd_event *event, ThreadPool **ret);
void thread_pool_free(ThreadPool *threads);

/* On failure the caller still owns the task, and `done` is not called. */
int thread_pool_submit(ThreadPool *threads, ThreadTask *task);
void thread_pool_disown(ThreadPool *threads, const void *owner);
