#include "cmd/run/jobserver/makeflags.h"

#define BLANKS " \t"
#define EXPRESSION_START "$(if $(filter jobserver-fifo,$(.FEATURES)),"

/* A backslash makes the next character part of the word. */
static size_t word_length(const char *text)
{
    size_t n = 0;
    while (text[n] && !strchr(BLANKS, text[n]))
        n += text[n] == '\\' && text[n + 1] ? 2 : 1;
    return n;
}

static bool word_is(const char *word, size_t n, const char *other)
{
    return n == strlen(other) && startswith(word, other);
}

/* Returns what follows the option and its value, or NULL if it is not about parallelism. */
static const char *parallelism_skip(const char *word, size_t n)
{
    if (!startswith(word, "-j") && !startswith(word, "--jobs"))
        return NULL;

    const char *next = word + n + strspn(word + n, BLANKS);
    size_t n_next = word_length(next);
    bool counted = (word_is(word, n, "-j") || word_is(word, n, "--jobs")) && strspn(next, DIGITS) == n_next;
    return counted || word_is(word, n, "--jobserver-auth") ? next + n_next : word + n;
}

/* Returns what follows an expression from address_write(), as under another memgov; or NULL. */
static const char *expression_skip(const char *word)
{
    if (!startswith(word, EXPRESSION_START))
        return NULL;

    const char *at = word + 1;
    for (int depth = 0; *at && (depth += (*at == '(') - (*at == ')')) > 0;)
        at++;
    return *at ? at + 1 : at;
}

/*
 * make 4.3 fails on a fifo, and falls to one job if a parent has closed the descriptors. ninja ignores
 * descriptors. But make expands MAKEFLAGS, where other clients only look for "--jobserver-auth=". So one
 * expression serves all: it gives an older make the descriptors while they are open, and else just -j.
 */
static void address_write(Text *out, const JobserverAddress *address)
{
    text_addf(out, " -j%u ", address->n_jobs);
    if (address->fifo && address->read_fd >= 0)
        text_addf(out,
                  EXPRESSION_START " --jobserver-auth=fifo:%s ,"
                                   "$(if $(filter $(realpath %s),$(realpath /proc/self/fd/%d)),"
                                   "$(strip --jobserver-auth %d,%d)))",
                  address->fifo, address->fifo, address->read_fd, address->read_fd, address->write_fd);
    else if (address->fifo)
        text_addf(out, "--jobserver-auth=fifo:%s", address->fifo);
    else
        text_addf(out, "--jobserver-auth=%d,%d", address->read_fd, address->write_fd);
}

void makeflags_write(Text *out, const char *inherited, const JobserverAddress *address)
{
    const char *word = inherited ? inherited : "", *variables = NULL;
    size_t start = out->length;

    while (*(word += strspn(word, BLANKS))) {
        size_t n = word_length(word);
        /* A backslash at the very end would swallow the blank that follows. */
        if (word_is(word, n, "--") || (word[n] == '\0' && word[n - 1] == '\\')) {
            variables = word;
            break;
        }

        const char *next = expression_skip(word) ?: parallelism_skip(word, n);
        if (!next) {
            /* Only a first word may be option letters without a dash. */
            if (out->length > start || *word == '-')
                text_add(out, " ");
            text_add_bytes(out, word, n);
        }
        word = next ? next : word + n;
    }

    address_write(out, address);
    if (variables)
        text_addf(out, " %s", variables);
}
