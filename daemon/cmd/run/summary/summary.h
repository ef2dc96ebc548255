/* The last words of `run`: a summary, and the cause where that was memory. */
#pragma once

#include "cmd/run/launch.h"

/* With `strict`, a kill that the command hides behind status 0 becomes status 137. */
int summary_attach(Launch *launch, bool strict);
