/* Rewrites the metrics file that memgov.conf names, on a timer. With no such file there is no timer. */
#pragma once

#include "engine/engine.h"

typedef struct MetricsWrite MetricsWrite;

/* It starts zeroed. */
typedef struct Metrics {
    Engine *engine;
    char *path;
    uint64_t interval_usec;
    sd_event_source *timer;
    MetricsWrite *writing; /* one at a time, so that a hung file system costs one thread */
} Metrics;

void metrics_configure(Metrics *metrics, Engine *engine, const HostConfig *config);
/* Removes the file, whose figures would otherwise be exported for ever. */
void metrics_done(Metrics *metrics);
