/* Keeps a pool of tokens at the size that the core wants. */
#pragma once

#include "engine/launch.h"

int jobserver_attach(Launch *launch);
