/* The options of `memgov top`. Its screen is a second program, so that the daemon does not load ncurses. */
#pragma once

#include "cmd/ctl/client.h"

/* Returns an exit status, or -1 to go on. */
int top_options_take(int argc, char **argv, CtlOptions *ret);
