/* The recording format, which docs/dev/recording-format.md describes: what its writer and its reader share.
 */
#pragma once

#include "cmd/report/recording/profile.h"

#define RECORDING_FORMAT "memgov-recording"

/* New keys and new types of line keep the version, since readers skip them. A change of meaning raises it. */
#define RECORDING_VERSION 1
