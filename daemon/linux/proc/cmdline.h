/* What to call a process. `arguments` is the text of /proc/PID/cmdline, followed by one more NUL. */
#pragma once

#include "base/text.h"

/* The kernel's name for it, made whole again where the kernel cut it. */
void program_name(const char *comm, const char *arguments, char *ret, size_t size);

/* For an interpreter, what it runs, such as "shop.jar"; else "". */
void script_name(const char *comm, const char *arguments, size_t length, char *ret, size_t size);

/* Makes one line of them, in place, without the NULs or spaces with which a retitled process pads it. */
void arguments_flatten(Text *arguments);
