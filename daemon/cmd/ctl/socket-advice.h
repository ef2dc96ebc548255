/* Finds the units whose restart would refuse connections, and words the socket unit that avoids it. */
#pragma once

#include "core/policy.h"
#include "linux/sockets/socket-list.h"

typedef void (*SocketAdvice)(const char *finding, const char *fix, void *userdata);

/* It blocks, and says nothing of units whose sockets the caller may not see. */
void socket_advice_visit(const Policy *policy, SocketAdvice visit, void *userdata);

/* The same for one service, whose sockets the caller has read. Returns whether there was advice. */
bool socket_advice_give(const char *unit, const SocketFds *held, const ListenSockets *listeners,
                        const SocketFds *of_systemd, SocketAdvice visit, void *userdata);
