#include "policy/spelling.h"

#include <ctype.h>

#define FOLDED_MAX 40

/* Lowercases and drops separators. Returns the length, or FOLDED_MAX for a name too long to be known. */
static size_t fold(const char *name, char *folded)
{
    size_t n = 0;
    for (; *name && n < FOLDED_MAX; name++)
        if (!strchr(" \t-_", *name))
            folded[n++] = (char)tolower((unsigned char)*name);
    return n;
}

bool spelling_same(const char *a, const char *b)
{
    char x[FOLDED_MAX], y[FOLDED_MAX];
    size_t n = fold(a, x);
    return n < FOLDED_MAX && n == fold(b, y) && memcmp(x, y, n) == 0;
}

/* An edit adds, drops or replaces a letter, or swaps two neighbours. */
static size_t edits_between(const char *x, size_t n_x, const char *y, size_t n_y)
{
    uint8_t edits[FOLDED_MAX + 1][FOLDED_MAX + 1];
    for (size_t i = 0; i <= n_x; i++)
        for (size_t j = 0; j <= n_y; j++) {
            int min = (int)MAX(i, j);
            if (i > 0 && j > 0) {
                min = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                min = MIN(min, edits[i - 1][j - 1] + (x[i - 1] != y[j - 1]));
            }
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                min = MIN(min, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)min;
        }
    return edits[n_x][n_y];
}

void guess_offer(Guess *guess, const char *name)
{
    char x[FOLDED_MAX], y[FOLDED_MAX];
    size_t n_x = fold(guess->typed, x), n_y = fold(name, y);
    size_t n_edits = edits_between(x, n_x, y, n_y);

    bool is_near = n_edits <= MAX(n_x, n_y) / 3;
    bool is_part = MIN(n_x, n_y) >= 3 && (memmem(x, n_x, y, n_y) || memmem(y, n_y, x, n_x));
    if ((is_near || is_part) && (!guess->best || n_edits < guess->n_edits)) {
        guess->best = name;
        guess->n_edits = n_edits;
    }
}

bool guess_format(const Guess *guess, Text *out)
{
    if (guess->best)
        text_addf(out, "; did you mean '%s'?", guess->best);
    return guess->best;
}
