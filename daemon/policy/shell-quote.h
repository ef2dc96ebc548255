/* Splits and quotes words by the shell's quoting rules, with none of its expansions. */
#pragma once

#include "base/text.h"

#define WORDS_MAX 256

typedef enum WordsKind {
    WORDS_COMMAND, /* unquoted shell syntax, such as | or $VAR, is an error */
    WORDS_LIST,    /* commas separate too */
} WordsKind;

/* Appends the words of `text` to `words`. On -EINVAL, `cause` says why. */
int words_split(const char *text, WordsKind kind, char ***words, Text *cause);

/* The quote that closes the one at `opening`, or NULL. */
const char *quote_end(const char *opening);

/* Removes, in place, one pair of quotes that encloses the whole text. */
void quotes_strip(char *text);

/* Adds the text in quotes that quotes_strip() and words_split() both undo. */
void quotes_add(Text *out, const char *text);

/* Adds the words, separated by spaces and quoted where they need it. */
void words_join(Text *out, char *const *words);
