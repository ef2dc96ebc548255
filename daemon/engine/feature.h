/* An observer of one workload, such as a recording or the counters for `status`. It changes nothing. */
#pragma once

#include "events/event.h"

typedef struct Feature Feature;

/* Each may be NULL. */
typedef struct FeatureOps {
    void (*stepped)(Feature *feature, const Governor *governor);
    void (*logged)(Feature *feature, const Event *event);
    void (*free)(Feature *feature); /* called before the source is freed */
} FeatureOps;

/* Embed it in an object of your own. */
struct Feature {
    const FeatureOps *ops;
    Feature *next, *prev;
};
