/* The closing words of `run`. */
#pragma once

#include "base/text.h"
#include "core/verdict.h"

/* "exited with status 0 after 3 s: peak weight 612 MiB of a 1 GiB budget, stalled 0.2 s, 3 page-outs" */
void summary_format(Text *out, const Tally *tally, int wait_status);

/* Who died or stalled, who held the memory, and the way out. Only for a verdict with a cause. */
void cause_format(Text *out, const Tally *tally, const Verdict *verdict);
