/* Gives the core each job's peak weight from earlier runs (the peaks cache), and stores this run's peaks. */
#pragma once

#include "cmd/run/launch.h"

typedef struct Forecasts Forecasts;

/* The cache is not read before a job needs it. */
int forecasts_new(Launch *launch, Forecasts **ret);
void forecasts_free(Forecasts *forecasts);

/* The peak of the heaviest job when this command last ran, or 0. */
uint64_t forecasts_heaviest(Forecasts *forecasts);

/* For jobs under `memgov job`. */
Forecast forecasts_get(Forecasts *forecasts, uint64_t key);
void forecasts_learn(Forecasts *forecasts, uint64_t key, Forecast outcome);

/* For all other jobs, which are known by their command line and directory. */
void forecasts_sample(Forecasts *forecasts);
void forecasts_member_gone(Forecasts *forecasts, Member *member);

/* Writes the cache. */
void forecasts_finish(Forecasts *forecasts, int status);
