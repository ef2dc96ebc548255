/* Finds the units whose restart would refuse connections, and words the socket unit that avoids it. */
#pragma once

#include "core/policy.h"

typedef void (*SocketAdvice)(const char *finding, const char *fix, void *userdata);

/* It blocks, and says nothing of units whose sockets the caller may not see. */
void socket_advice_visit(const Policy *policy, SocketAdvice visit, void *userdata);
