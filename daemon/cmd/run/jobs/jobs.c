#include "cmd/run/jobs/jobs.h"

#include "cmd/run/jobs/admission.h"
#include "cmd/run/jobserver/jobserver.h"
#include "linux/log.h"

int jobs_attach(Launch *launch)
{
    Forecasts *forecasts;
    int r = forecasts_attach(launch, &forecasts);
    if (r >= 0)
        r = admission_attach(launch, forecasts);
    if (r < 0)
        return log_errno(r, "cannot listen for 'memgov job'");

    r = launch->workload->policy->throttle.method == THROTTLE_JOBSERVER ? jobserver_attach(launch) : 0;
    return r < 0 ? log_errno(r, "cannot make the jobserver's fifo; set TMPDIR to a writable directory") : 0;
}
