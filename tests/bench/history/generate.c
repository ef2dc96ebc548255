/* generate SEED DAYS: prints the weight of a synthetic worker that does not leak, once a minute. */
#include <stdio.h>

#include "sim/trace.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;

    uint64_t seed = strtoull(argv[1], NULL, 10), minutes = strtoull(argv[2], NULL, 10) * 24 * 60;
    Dice dice = { seed };
    Program program = program_generate(&dice, (Habit)(seed % N_HABITS), FLAW_NONE, false);
    Trace trace = trace_generate(&dice, &program, 0);
    for (uint64_t minute = 1; minute <= minutes; minute++) {
        double now = (double)minute * 60;
        printf("%.0f\n", trace_weight(&trace, now, program_load(&program, now)));
    }
    return EXIT_SUCCESS;
}
