/* Tells the core what each job took in earlier runs, and keeps what it takes in this one. */
#pragma once

#include "cmd/run/launch.h"

typedef struct Forecasts Forecasts;

/* Its workload owns it. The cache is not touched before a job needs it. */
int forecasts_attach(Launch *launch, Forecasts **ret);
Forecast forecasts_get(Forecasts *forecasts, uint64_t key);
/* For jobs with a ticket. It learns of the others by itself. */
void forecasts_learn(Forecasts *forecasts, uint64_t key, Forecast outcome);
