/* A process that uses memory as it is told: hog rate=20M grow=100M hold. See steps.h. */
#include "steps.h"

int main(int argc, char **argv)
{
    hog_run(argv + 1, argc - 1);
}
