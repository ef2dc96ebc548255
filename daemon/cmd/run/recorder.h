/* `run --record`: the feature that writes each process's weight to a recording. */
#pragma once

#include "cmd/run/launch.h"

/* Attach it before the other features, so that it finishes after them and records the final status. */
int recorder_attach(Launch *launch, const char *path);
