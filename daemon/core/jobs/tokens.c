#include "core/jobs/tokens.h"

/* A job appears a little after its token is taken, and the reverse, so a miscount must last this long. */
#define LOSS_SURE_USEC SECONDS(2)
#define SURPLUS_SURE_USEC MSEC(500)

/* Returns the miscount once it has lasted long enough, or 0. */
static int error_track(Tokens *tokens, int error, uint64_t now_usec)
{
    if (error == 0 || tokens->error == 0 || (error > 0) != (tokens->error > 0)) {
        tokens->error = error;
        tokens->error_usec = now_usec;
    } else if (abs(error) < abs(tokens->error)) {
        tokens->error = error;
    }

    if (now_usec - tokens->error_usec < (error > 0 ? LOSS_SURE_USEC : SURPLUS_SURE_USEC))
        return 0;
    error = tokens->error;
    tokens->error = 0;
    return error;
}

TokenFinding tokens_audit(Tokens *tokens, const TokenCount *count, unsigned *ret_n)
{
    int out = tokens->issued - count->in_pool;
    if (out > 0 && !tokens->ever_taken) {
        tokens->ever_taken = true;
        tokens->ignored = false;
    }
    if (out < 0) {
        tokens->issued = count->in_pool;
        tokens->error = 0;
        *ret_n = (unsigned)-out;
        return TOKENS_SURPLUS;
    }

    int min = MAX(count->n_jobs - 1, 0), max = MAX(count->max_active - 1, min);
    if (tokens->ignored && !tokens->ever_taken)
        min = 0;
    int error = error_track(tokens, out - CLAMP(out, min, max), count->now_usec);
    *ret_n = (unsigned)abs(error);
    if (error == 0)
        return TOKENS_IN_ORDER;

    if (tokens->ever_taken)
        tokens->issued -= error;
    if (error > 0)
        return tokens->ignored ? TOKENS_IN_ORDER : TOKENS_LOST;
    if (tokens->ignored)
        return TOKENS_IN_ORDER;

    tokens->ignored = !tokens->ever_taken || count->n_jobs > count->max_jobs;
    return tokens->ignored ? TOKENS_IGNORED : TOKENS_SURPLUS;
}
