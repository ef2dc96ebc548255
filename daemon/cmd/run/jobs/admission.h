/* Serves `memgov job`: each client asks over a socket, and starts its command when the core finds room. */
#pragma once

#include "cmd/run/jobs/forecasts.h"

typedef struct Admission Admission;

/* Adds the socket's name to the command's environment. If it sets `ret`, free that even on failure. */
int admission_new(Launch *launch, Forecasts *forecasts, Admission **ret);
void admission_free(Admission *admission);

/* Before the core decides: queues the requests, and matches started jobs with their workers. */
void admission_sample(Admission *admission);
/* Afterwards: answers the clients. */
void admission_apply(Admission *admission);
void admission_member_gone(Admission *admission, Member *member);
void admission_finish(Admission *admission, int status);
