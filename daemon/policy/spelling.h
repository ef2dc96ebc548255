/* Compares names loosely, and finds the closest known name for a "did you mean" hint. */
#pragma once

#include "base/text.h"

/* Letter case, blanks, '-' and '_' make no difference. */
bool spelling_same(const char *a, const char *b);

/* Set `typed`, offer each known name, and `best` is the one that was probably meant, or NULL. */
typedef struct Guess {
    const char *typed;
    const char *best;
    size_t n_edits;
} Guess;

void guess_offer(Guess *guess, const char *name);

/* Adds "; did you mean 'NAME'?" if there is a guess, and says whether there is. */
bool guess_format(const Guess *guess, Text *out);
