/* `top` is a program of its own, so that the daemon does not load ncurses. Both read the same options. */
#pragma once

#include "cmd/ctl/client.h"

/* Returns an exit status, or -1 to go on. */
int top_options_take(int argc, char **argv, CtlOptions *ret);
