/* A build in simulated time: seeded jobs, a tool that starts them, and a kernel that kills at the budget. */
#pragma once

#include "core/governor.h"

#define BUILD_JOBS_MAX 128
#define TICK_USEC MSEC(10)
#define TRACE_RATE MIB(666) /* a second */

typedef enum Shape {
    SHAPE_PLATEAU, /* grows, then works at its peak */
    SHAPE_RAMP,    /* grows until just before its end, like a compiler */
    SHAPE_STEPS,   /* grows halfway, rests, and grows again */
    N_SHAPES,
} Shape;

typedef struct BuildJob {
    uint64_t peak;
    uint64_t grow_usec, rest_usec;
    Shape shape;
    bool is_large;

    /* In place of the shape: its weights at even intervals of rest_usec, between which it grows at
     * TRACE_RATE. */
    const uint64_t *trace;
    size_t n_points;
} BuildJob;

typedef struct Build {
    BuildJob jobs[BUILD_JOBS_MAX];
    size_t n_jobs;
    uint64_t budget;
    unsigned parallelism;
    bool enforced; /* the cgroup back end, not proc */
} Build;

typedef enum Tool {
    TOOL_MAKE,     /* takes tokens, and mostly wins the race for one that it has just returned */
    TOOL_XARGS,    /* knows nothing of memgov */
    TOOL_REQUESTS, /* xargs with `memgov job` */
    TOOL_RETRY,    /* and with --retry */
} Tool;

typedef struct BuildSetup {
    Tool tool;
    bool remembered; /* every peak is in the cache, to within 3% */
    bool bounded;    /* workers.max is a little above the largest job, on the cgroup back end */
    bool two_kinds;  /* the large jobs run another program than the small ones */
    bool no_freezing;
    uint64_t swap;
    uint64_t max_stall_usec; /* 0: that of the presets */
} BuildSetup;

typedef struct BuildResult {
    bool failed, hung;
    bool explained; /* a warning said that there was no room */
    uint64_t usec;
    uint64_t longest_freeze_usec;
    unsigned n_freezes, n_retries, n_paged_out, most_running;
} BuildResult;

/* The largest job takes between `least` and `most` of the budget. */
Build build_generate(uint64_t seed, unsigned min, unsigned max);
/* Twenty jobs of 15 MiB and four of 120 MiB in 300 MiB; the large ones are `stride` apart from `first`. */
Build build_mixed(size_t first, size_t stride);

BuildResult build_govern(const Build *build, BuildSetup setup);
/* A fixed -j, without memgov. */
BuildResult build_fixed(const Build *build, unsigned parallelism);
/* Knows every peak, and starts the first waiting job that fits beside the peaks of those that run. */
uint64_t build_oracle_usec(const Build *build);
