/*
 * Detects lost, surplus and ignored jobserver tokens. The protocol does not say who holds a token, so the
 * count is checked against the jobs: each but the first should hold one, and each token needs a thread.
 */
#pragma once

#include "core/types.h"

typedef struct Tokens {
    int issued; /* in the pool or with a client; the caller adds what it writes, less what it reads */
    bool ever_taken;
    bool ignored;

    int error; /* the smallest miscount since error_usec; above 0 for lost tokens */
    uint64_t error_usec;
} Tokens;

typedef struct TokenCount {
    uint64_t now_usec;
    int in_pool;
    int n_jobs;     /* jobs that should hold a token, plus the first, which needs none */
    int max_active; /* the most threads that could be at work */
    int max_jobs;   /* the full size of the pool, in jobs */
} TokenCount;

typedef enum TokenFinding {
    TOKENS_IN_ORDER,
    TOKENS_LOST,
    TOKENS_SURPLUS,
    TOKENS_IGNORED, /* clients start jobs without taking tokens; reported once */
} TokenFinding;

/* Corrects `issued`, and returns by how many in `ret_n`. Call it again soon while `error` is not 0. */
TokenFinding tokens_audit(Tokens *tokens, const TokenCount *count, unsigned *ret_n);
