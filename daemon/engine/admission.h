/* The other end of `memgov job`: turns each request into a ticket, and its child into one worker. */
#pragma once

#include "engine/forecasts.h"
#include "engine/launch.h"

int admission_attach(Launch *launch, Forecasts *forecasts);
