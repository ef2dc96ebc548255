/* Formats what `memgov run` prints at exit: a summary line, and an explanation if memory ran short. */
#pragma once

#include "base/text.h"
#include "cmd/run/summary/diagnosis.h"

/* "status 0 after 3 s: peak weight 612 MiB against a budget of 1 GiB, stalled for 1 s, 3 page-outs" */
void summary_format(Text *out, const RunStats *stats, int status);

/* Says what was killed or stalled, what held the memory, and which limit to raise. Not for CAUSE_NONE. */
void cause_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis);
/* For a run that failed after jobs were frozen. */
void freezes_format(Text *out, const RunStats *stats);
