#include "policy/shell-quote.h"

#include <ctype.h>

#include "base/strv.h"

static bool is_escape_in(char quote, const char *p)
{
    return quote == '"' && p[0] == '\\' && (p[1] == '"' || p[1] == '\\' || p[1] == '$');
}

const char *quote_end(const char *opening)
{
    for (const char *p = opening + 1; *p; p++) {
        if (*p == *opening)
            return p;
        p += is_escape_in(*opening, p);
    }
    return NULL;
}

/* Copies what stands between the quotes, and returns the end of the copy. */
static char *quoted_copy(char *to, const char *opening, const char *closing)
{
    char quote = *opening;
    for (const char *p = opening + 1; p < closing; p++) {
        p += is_escape_in(quote, p);
        *to++ = *p;
    }
    return to;
}

void quotes_strip(char *text)
{
    const char *closing = *text == '"' || *text == '\'' ? quote_end(text) : NULL;
    if (closing && !closing[1])
        *quoted_copy(text, text, closing) = '\0';
}

static bool needs_shell(const char *p)
{
    if (*p == '$')
        return isalpha((unsigned char)p[1]) || p[1] == '{' || p[1] == '(';
    return strchr("|&;<>`", *p);
}

static int word_take(const char **text, const char *separators, WordsKind kind, char *word, Text *cause)
{
    const char *p = *text;
    for (; *p && !strchr(separators, *p); p++) {
        if (*p == '"' || *p == '\'') {
            const char *closing = quote_end(p);
            if (!closing) {
                text_addf(cause, "a %c is never closed", *p);
                return -EINVAL;
            }
            word = quoted_copy(word, p, closing);
            p = closing;
        } else if (kind == WORDS_COMMAND && needs_shell(p)) {
            text_addf(cause, "'%c' needs a shell, and commands run without one; quote it, or use sh -c '...'",
                      *p);
            return -EINVAL;
        } else {
            p += p[0] == '\\' && p[1];
            *word++ = *p;
        }
    }
    *word = '\0';
    *text = p;
    return 0;
}

int words_split(const char *text, WordsKind kind, char ***words, Text *cause)
{
    const char *separators = kind == WORDS_LIST ? " \t," : " \t";
    _cleanup_free_ char *word = malloc(strlen(text) + 1);
    if (!word)
        return -ENOMEM;

    for (size_t n = strv_length(*words); *(text += strspn(text, separators)); n++) {
        if (n >= WORDS_MAX) {
            text_addf(cause, "more than %d words", WORDS_MAX);
            return -EINVAL;
        }
        int r = word_take(&text, separators, kind, word, cause);
        if (r == 0)
            r = strv_add(words, word);
        if (r < 0)
            return r;
    }
    return 0;
}

void quotes_add(Text *out, const char *text)
{
    if (!strchr(text, '\'')) {
        text_addf(out, "'%s'", text);
        return;
    }

    text_add(out, "\"");
    for (; *text; text++)
        text_addf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    text_add(out, "\"");
}

static bool word_is_bare(const char *word)
{
    for (const char *p = word; *p; p++)
        if (!isalnum((unsigned char)*p) && !strchr("-_./:=@%+*?[]", *p))
            return false;
    return *word;
}

void words_join(Text *out, char *const *words)
{
    STRV_FOREACH(word, words) {
        text_add(out, word == words ? "" : " ");
        if (word_is_bare(*word))
            text_add(out, *word);
        else
            quotes_add(out, *word);
    }
}
