/*
 * The books of a jobserver's pool. Nobody says who holds a token, so they are checked against the jobs:
 * each but the first should hold one, and no more can be in use than there are threads to use them.
 */
#pragma once

#include "core/types.h"

typedef struct Tokens {
    int issued; /* in the pool or with a client; the caller adds what it writes, less what it reads */
    bool ever_taken;
    bool ignored;

    int error; /* the least by which the books have been off since error_usec; above 0 for a loss */
    uint64_t error_usec;
} Tokens;

typedef struct TokenCount {
    uint64_t now_usec;
    int in_pool;
    int n_jobs;     /* that should have taken a token, with the one that needs none */
    int max_active; /* the most that could be at work */
    int most;       /* the full size of the pool, in jobs */
} TokenCount;

typedef enum TokenFinding {
    TOKENS_IN_ORDER,
    TOKENS_LOST,
    TOKENS_SURPLUS,
    TOKENS_IGNORED, /* found once */
} TokenFinding;

/* Corrects `issued`, and returns by how many in `ret_n`. Call it again soon while `error` is not 0. */
TokenFinding tokens_audit(Tokens *tokens, const TokenCount *count, unsigned *ret_n);
