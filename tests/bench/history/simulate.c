/*
 * Drives the daemon's history writer in simulated time, up to the present.
 *
 *     simulate fleet DIR WORKLOADS UNITS DAYS   every unit changes all the time, and one in twenty leaks
 *     simulate trace DIR SECONDS                one worker, whose weights come on standard input
 */
#include <inttypes.h>
#include <stdio.h>

#include "linux/file.h"
#include "sim/dice.h"
#include "sim/history-host.h"

#define FLEET_STEP_USEC MINUTES(5)
#define WORKLOADS_MAX 256

static void host_start(SimHost *host, const char *directory, uint64_t usec)
{
    HistoryLimits limits = { host_config_defaults.history.size, host_config_defaults.history.keep_usec };
    sim_host_start(host, directory, limits, wall_clock_usec() - usec);
}

/* A leaker is restarted about every 20 minutes. */
static void units_change(SimHost *host, SimWorkload *workload, size_t first, Dice *dice)
{
    for (size_t i = 0; i < workload->n_workers; i++) {
        Worker *worker = &workload->workers[i];
        bool leaks = (first + i) % 20 == 0;
        worker->sample.weight = MIB(100) + (uint64_t)dice_scale(dice, 1, leaks ? 50000 : 20000) * KIB(4);
        worker->leak = (LeakWorker){ .growth = leaks ? (int64_t)MIB(6) : 0, .base = MIB(100) };
        if (leaks && dice_chance(dice, 0.25)) {
            sim_workload_log(host, workload, i, ACTION_LEAK, REASON_LEAKING);
            sim_workload_log(host, workload, i, ACTION_RECYCLE, REASON_ABOVE_HIGH);
            sim_workload_log(host, workload, i, ACTION_RECYCLED, REASON_REPLACED);
        }
    }
}

static void fleet_simulate(const char *directory, size_t n_workloads, size_t n_units, uint64_t usec)
{
    SimWorkload *workloads[WORKLOADS_MAX];
    SimHost host;
    Dice dice = { 1 };

    host_start(&host, directory, usec);
    for (size_t i = 0; i < n_workloads; i++)
        workloads[i] =
            sim_workload_add(&host, short_text("proxy%zu", i).text, (n_units + i) / n_workloads, true);
    for (uint64_t step = 0; step < usec / FLEET_STEP_USEC; step++) {
        sim_host_wait(&host, FLEET_STEP_USEC);
        for (size_t i = 0, first = 0; i < n_workloads; first += workloads[i++]->n_workers) {
            units_change(&host, workloads[i], first, &dice);
            sim_workload_step(&host, workloads[i]);
        }
    }
    for (size_t i = 0; i < n_workloads; i++)
        sim_workload_remove(&host, workloads[i]);
    sim_host_stop(&host);
    printf("%" PRIu64 " %" PRIu64 "\n", host.n_bytes, host.n_writes);
}

static void trace_simulate(const char *directory, uint64_t step_usec)
{
    _cleanup_free_ uint64_t *weights = NULL;
    size_t n = 0, capacity = 0;
    for (char line[32]; fgets(line, sizeof(line), stdin); n++) {
        if (ARRAY_RESERVE(weights, capacity, n + 1) < 0)
            abort();
        weights[n] = strtoull(line, NULL, 10);
    }

    SimHost host;
    host_start(&host, directory, n * step_usec);
    host.runs_core = true;
    SimWorkload *workload = sim_workload_add(&host, "trace", 1, true);
    ARRAY_FOREACH(weight, weights, n) {
        sim_host_wait(&host, step_usec);
        workload->workers[0].sample.weight = *weight;
        sim_workload_step(&host, workload);
    }
    sim_workload_remove(&host, workload);
    sim_host_stop(&host);
}

int main(int argc, char **argv)
{
    uint64_t numbers[3] = { 0 };
    for (int i = 3; i < MIN(argc, 6); i++)
        numbers[i - 3] = strtoull(argv[i], NULL, 10);

    if (argc == 6 && streq(argv[1], "fleet") && numbers[0] <= WORKLOADS_MAX)
        fleet_simulate(argv[2], (size_t)numbers[0], (size_t)numbers[1], HOURS(24 * numbers[2]));
    else if (argc == 4 && streq(argv[1], "trace"))
        trace_simulate(argv[2], SECONDS(numbers[0]));
    else
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
