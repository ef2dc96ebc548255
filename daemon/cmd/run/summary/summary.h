/* The last events of `run`: a summary, and the diagnosis if memory failed or slowed the command. */
#pragma once

#include "cmd/run/summary/diagnosis.h"
#include "sources/tree/tree.h"

typedef struct Summary {
    Feature feature;
    const Tree *tree;
    RunStats stats;
} Summary;

void summary_attach(Summary *summary, const Tree *tree);
/* Returns the status to exit with. With `strict`, an OOM kill behind a status of 0 makes that 137. */
int summary_finish(Summary *summary, int status, bool strict);
