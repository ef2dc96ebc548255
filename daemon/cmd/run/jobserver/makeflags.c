#include "cmd/run/jobserver/makeflags.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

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

static void address_write(Text *out, const JobserverAddress *address)
{
    text_addf(out, " -j%u", address->n_jobs);
    if (address->fifo)
        text_addf(out, " --jobserver-auth=fifo:%s", address->fifo);

    /*
     * make 4.3 fails on a fifo, and ninja ignores descriptors. But make takes the last address and parses
     * options in full, while ninja and cargo look only for "--jobserver-auth=". So a second address, with a
     * blank for the '=', serves every client.
     */
    if (address->read_fd >= 0)
        text_addf(out, " --jobserver-auth%c%d,%d", address->fifo ? ' ' : '=', address->read_fd,
                  address->write_fd);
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

        const char *next = parallelism_skip(word, n);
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
