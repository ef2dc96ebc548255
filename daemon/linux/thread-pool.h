/* Work that can block, done on threads so that the event loop never does. No thread lives while idle. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct Errands Errands;
typedef struct Errand Errand;

/* Embed it in a heap object that holds all that `work` needs. */
struct Errand {
    void (*work)(Errand *errand); /* on a thread: it may touch nothing but its own object */
    void (*done)(Errand *errand); /* on the loop, always: it takes the result and frees the object */
    void *owner;                  /* NULL by then, if the owner has gone */

    Errand *next, *prev, *queued_next;
};

int errands_new(sd_event *event, Errands **ret);
void errands_free(Errands *errands);

/* On failure the errand is still the caller's. */
int errand_start(Errands *errands, Errand *errand);
void errands_disown(Errands *errands, const void *owner);
