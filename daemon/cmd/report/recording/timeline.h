/* A profile's columns. When they run out, neighbours merge and the heavier one stays, so no peak is lost. */
#pragma once

#include "cmd/report/recording/profile.h"

/* Carries the present state on to that time, whose column is then the last. */
void timeline_extend(Profile *profile, uint64_t usec);

/* Offers the present state to the last column. */
void timeline_sample(Profile *profile);
