/*
 * Tells the processes of one start of the command to exit, each of them once. The server is told first, so
 * that it can finish its work with its helpers and its wrappers still there.
 */
#pragma once

#include "sources/tree/tree.h"

/* Sends outcome->signal to the server, and adds it to the outcome. */
int server_tell(Branch *command, Outcome *outcome);
/* Once the server is gone, signals each process that has no parent left to do so. Call it at each step. */
void leftovers_tell(Branch *command, pid_t server);
