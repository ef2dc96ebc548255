/* Seeded random numbers, the same on every machine. */
#pragma once

#include <math.h>

#include "base/macro.h"

typedef struct Dice {
    uint64_t state;
} Dice;

/* In [0, 1), by the SplitMix64 generator. */
static inline double dice_roll(Dice *dice)
{
    uint64_t z = dice->state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return (double)(int64_t)((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

static inline bool dice_chance(Dice *dice, double chance)
{
    return dice_roll(dice) < chance;
}

static inline double dice_between(Dice *dice, double low, double high)
{
    return low + (high - low) * dice_roll(dice);
}

/* Each order of magnitude is as likely as the next. */
static inline double dice_scale(Dice *dice, double low, double high)
{
    return low * pow(high / low, dice_roll(dice));
}

/* The wait for the next of events that come at random. */
static inline double dice_wait(Dice *dice, double mean)
{
    return -mean * log(1 - dice_roll(dice));
}
