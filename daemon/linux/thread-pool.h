/* Work that can block, done on threads so that the event loop never does. No thread lives while idle. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct ThreadPool ThreadPool;
typedef struct ThreadTask ThreadTask;

/* Embed it in a heap object that holds all that `work` needs. */
struct ThreadTask {
    void (*work)(ThreadTask *task); /* on a thread: it may touch nothing but its own object */
    void (*done)(ThreadTask *task); /* on the loop, always: it takes the result and frees the object */
    void *owner;                    /* NULL by then, if the owner has gone */

    ThreadTask *next, *prev, *queued_next;
};

int thread_pool_new(sd_event *event, ThreadPool **ret);
void thread_pool_free(ThreadPool *threads);

/* On failure the errand is still the caller's. */
int thread_pool_submit(ThreadPool *threads, ThreadTask *task);
void thread_pool_disown(ThreadPool *threads, const void *owner);
