/* The few workers with the highest scores, found in one pass over any number of them. */
#pragma once

#include "core/types.h"

#define RANKING_SIZE 16

typedef struct Ranked {
    Worker *worker;
    uint64_t score;
} Ranked;

typedef struct Ranking {
    Ranked places[RANKING_SIZE]; /* highest first; a tie goes to the one offered first */
    size_t n;
} Ranking;

static inline void ranking_offer(Ranking *ranking, Worker *worker, uint64_t score)
{
    size_t at = ranking->n;
    while (at > 0 && ranking->places[at - 1].score < score)
        at--;
    if (at == RANKING_SIZE)
        return;

    ranking->n = MIN(ranking->n + 1, RANKING_SIZE);
    memmove(ranking->places + at + 1, ranking->places + at, (ranking->n - at - 1) * sizeof(Ranked));
    ranking->places[at] = (Ranked){ worker, score };
}
