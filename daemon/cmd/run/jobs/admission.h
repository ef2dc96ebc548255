/* The other end of `memgov job`: turns each request into a ticket, and its child into one worker. */
#pragma once

#include "cmd/run/jobs/forecasts.h"
#include "cmd/run/launch.h"

int admission_attach(Launch *launch, Forecasts *forecasts);
