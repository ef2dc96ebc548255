/* The closing words of `run`. */
#pragma once

#include "base/text.h"
#include "cmd/run/summary/diagnosis.h"

/* "status 0 after 3 s: peak weight 612 MiB against a budget of 1 GiB, stalled for 1 s, 3 page-outs" */
void summary_format(Text *out, const RunStats *stats, int status);

/* Who died or stalled, who held the memory, and the way out. Only for a verdict with a cause. */
void cause_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis);
