/* A GNU make jobserver for the command, with as many tokens as the core allows jobs. */
#pragma once

#include "cmd/run/launch.h"

typedef struct Jobserver Jobserver;

/* Adds MAKEFLAGS to the command's environment. If it sets `ret`, free that even on failure. */
int jobserver_new(Launch *launch, Jobserver **ret);
void jobserver_free(Jobserver *jobserver);

/* Before the core decides: checks the tokens that are out against the jobs that run. */
void jobserver_audit(Jobserver *jobserver);
/* Afterwards: adds or takes back tokens. */
void jobserver_apply(Jobserver *jobserver);
