/* Keeps a pool of tokens at the size that the core wants. */
#pragma once

#include "cmd/run/launch.h"

int jobserver_attach(Launch *launch);
