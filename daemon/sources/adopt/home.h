/*
 * Decides which adopted processes may leave the cgroup that they were found in, their home. Only systemd
 * knows for sure whether a scope is delegated, so it is asked. Until it answers, a process stays in place.
 * Without systemd, the cgroup itself tells.
 */
#pragma once

#include "linux/systemd/unit.h"
#include "sources/tree/tree.h"

typedef struct Homes {
    Tree *tree;
    BusUser bus_user;
    BusCall call;
    pid_t asked;                /* the process that `call` is about */
    char scope[UNIT_NAME_SIZE]; /* and its unit */
    Pids waiting;
} Homes;

void homes_open(Homes *homes, Tree *tree);
void homes_close(Homes *homes);

/* Sets Branch.home for this top process of a worker, now or later, if it may be moved. */
void homes_add(Homes *homes, pid_t pid);
/* Goes on after a call that failed. */
void homes_ask(Homes *homes);
