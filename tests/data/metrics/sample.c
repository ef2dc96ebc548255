/* Prints the metrics of two workloads, for promtool: one with every figure, and one with a hostile name. */
#include <stdio.h>

#include "cmd/service/prometheus.h"

int main(void)
{
    const WorkloadReport workloads[] = {
        {
            .status = { .name = "shop",
                        .budget = GIB(8),
                        .own_pressure = true,
                        .pressure = 1205,
                        .stall_usec = MSEC(1050) },
            .counts.actions[ACTION_RECYCLE] = 3,
        },
        {
            .status = { .name = "a\"\\\n\033\xff}", .budget = UNLIMITED },
        },
    };

    _cleanup_(text_done) Text out = { 0 };
    metrics_write(workloads, ELEMENTSOF(workloads), 0, SECONDS(1900000000), SECONDS(15), &out);
    return fputs(text_string(&out), stdout) < 0 || out.cut;
}
