#include "core/governor.h"

#define REPEAT_USEC MINUTES(5)

static void pressure_measure(Pressure *pressure, const Policy *policy, const Sample *sample)
{
    uint64_t elapsed = sample->now_usec - pressure->window_usec;
    if (elapsed == 0 || elapsed < policy->pressure.window_usec)
        return;

    uint64_t stalled = pressure->window_usec ? less_by(sample->stall_usec, pressure->window_stall_usec) : 0;
    pressure->share = (unsigned)(MIN(stalled, elapsed) * PERCENT(100) / elapsed);
    pressure->window_usec = sample->now_usec;
    pressure->window_stall_usec = sample->stall_usec;

    if (pressure->share < policy->pressure.threshold) {
        pressure->since_usec = 0;
    } else if (pressure->since_usec == 0) {
        pressure->since_usec = sample->now_usec - policy->pressure.window_usec;
        pressure->first_refaults = sample->refaults;
    }
    pressure->sustained = pressure->since_usec > 0 &&
                          sample->now_usec - pressure->since_usec >= 2 * policy->pressure.window_usec;
}

static void pressure_explain(Governor *governor)
{
    Pressure *pressure = &governor->pressure;
    const Sample *sample = &governor->sample;
    uint64_t lasted = sample->now_usec - pressure->since_usec;
    if (!pressure->sustained || sample->now_usec < pressure->quiet_until_usec ||
        lasted < MIN(governor->policy->workers.max_stall_usec, SECONDS(5)))
        return;

    if (!stalls_are_own(sample))
        return;

    bool thrashing = less_by(sample->refaults, pressure->first_refaults) >= THRASHING_REFAULTS;
    Decision *decision =
        governor_decide(governor, ACTION_WARN, thrashing ? REASON_THRASHING : REASON_PRESSURE, NULL);
    decision->usec = lasted;
    decision->amount = sample->cache;
    pressure->quiet_until_usec = sample->now_usec + REPEAT_USEC;
}

void pressure_step(Governor *governor)
{
    Pressure *pressure = &governor->pressure;
    const Sample *sample = &governor->sample;
    uint64_t window = governor->policy->pressure.window_usec;

    pressure_measure(pressure, governor->policy, sample);
    pressure_explain(governor);

    /* A PSI trigger reports when pressure begins, but not when it ends, so poll until then. */
    if (sample->stall_alarm)
        pressure->alert_until_usec = sample->now_usec + 2 * window;
    if (pressure->since_usec > 0 || sample->now_usec < pressure->alert_until_usec)
        governor_step_by(governor, pressure->window_usec + window);
}
