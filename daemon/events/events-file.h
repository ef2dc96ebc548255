/*
 * The daemon's own file of events, one JSON object a line. When it has half of its size, it becomes
 * PATH.1 and a new one begins. A thread writes it, since a flash card can stall for seconds.
 */
#pragma once

#include "base/text.h"
#include "linux/thread-pool.h"

#define EVENTS_FILE_OLD ".1"

typedef struct EventsFile EventsFile;

/* Set `threads` and `written`, and zero the rest. */
struct EventsFile {
    ThreadPool *threads;
    /* Called after each write, with 0 or a negative errno. The records of a failed write are dropped. */
    void (*written)(EventsFile *file, int error);

    char *path; /* NULL while none is kept */
    uint64_t size;
    Text waiting;
    bool is_writing;
};

/* `size` is for both files together. A NULL path stops the writing. */
int events_file_set(EventsFile *file, const char *path, uint64_t size);
void events_file_add(EventsFile *file, const Text *record);
/* Runs the event loop for up to a few seconds, until all is written. */
void events_file_close(EventsFile *file, sd_event *event);

/* What the thread does: appends whole lines, or none, and keeps the two files within `size`. */
int events_file_append(const char *path, uint64_t size, const Text *lines);
