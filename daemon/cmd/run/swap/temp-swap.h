/* `run --swap`: zram or a swap file that lasts as long as the command does. */
#pragma once

#include "cmd/run/launch.h"

typedef struct TempSwap TempSwap;

/* Sets `ret` only if the policy asks for swap; then free it even on failure. Logs its own errors. */
int temp_swap_new(Launch *launch, TempSwap **ret);
void temp_swap_free(TempSwap *swap);

/* Call it once the command has been forked. */
void temp_swap_started(TempSwap *swap);
/* Counts the RAM that zram takes against the budget. */
void temp_swap_sample(TempSwap *swap);
