/* Parses and writes policy values that come from a fixed set: choices, flags, booleans and signals. */
#include <signal.h>
#include <strings.h>

#include "base/json.h"
#include "base/strv.h"
#include "policy/keys/policy-keys.h"
#include "policy/shell-quote.h"
#include "policy/spelling.h"

_Static_assert(sizeof(Mode) == sizeof(unsigned), "choices are stored as unsigned");

static const Word truths[] = {
    { "yes", 1 }, { "no", 0 }, { "true", 1 }, { "false", 0 }, { "on", 1 },
    { "off", 0 }, { "1", 1 },  { "0", 0 },    { 0 },
};

/* SIGSTOP is left out, since nothing would continue the stopped process. */
static const Word signals[] = {
    { "HUP", SIGHUP },
    { "INT", SIGINT },
    { "QUIT", SIGQUIT },
    { "ABRT", SIGABRT },
    { "KILL", SIGKILL },
    { "USR1", SIGUSR1 },
    { "USR2", SIGUSR2 },
    { "PIPE", SIGPIPE },
    { "ALRM", SIGALRM },
    { "TERM", SIGTERM },
    { "CONT", SIGCONT },
    { "TSTP", SIGTSTP },
    { "TTIN", SIGTTIN },
    { "TTOU", SIGTTOU },
    { "URG", SIGURG },
    { "XCPU", SIGXCPU },
    { "WINCH", SIGWINCH },
    { "PWR", SIGPWR },
    { 0 },
};

static bool words_guess(const Word *words, const char *typed, Text *cause)
{
    Guess guess = { .typed = typed };
    for (; words->name; words++)
        guess_offer(&guess, words->name);
    return guess_format(&guess, cause);
}

static const Word *choice_find(const Word *words, const char *typed, Text *cause)
{
    const Word *found = word_by_name(words, typed);
    if (found)
        return found;

    text_addf(cause, "'%.60s' is not one of ", typed);
    for (const Word *word = words; word->name; word++)
        text_addf(cause, "%s%s", word == words ? "" : ", ", word->name);
    words_guess(words, typed, cause);
    return NULL;
}

static int choice_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    const Word *word = choice_find(key->words, scalar_strip(value), cause);
    if (!word)
        return -EINVAL;
    *(unsigned *)field = (unsigned)word->value;
    return 0;
}

static void choice_write(const PolicyKey *key, const void *field, Text *out)
{
    text_add(out, word_by_value(key->words, *(const unsigned *)field)->name);
}

static void spelling_json(const PolicyKey *key, const void *field, Text *out)
{
    Text spelling = TEXT_FIXED(32);
    key->type->write(key, field, &spelling);
    json_add_string(out, key->name, spelling.data);
}

static int flags_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    _cleanup_(strv_freep) char **names = NULL;
    quotes_strip(value);
    int r = words_split(value, WORDS_LIST, &names, cause);
    if (r < 0)
        return r;

    STRV_FOREACH(name, names) {
        const Word *word = choice_find(key->words, *name, cause);
        if (!word)
            return -EINVAL;
        if (word->value == 0 && names[1]) {
            text_addf(cause, "'%s' must stand alone", word->name);
            return -EINVAL;
        }
        *(unsigned *)field |= (unsigned)word->value;
    }
    return 0;
}

static void flags_write(const PolicyKey *key, const void *field, Text *out)
{
    unsigned flags = *(const unsigned *)field;
    const char *separator = "";
    for (const Word *word = key->words; word->name; word++)
        if ((word->value & flags) || word->value == flags) {
            text_addf(out, "%s%s", separator, word->name);
            separator = " ";
        }
}

static void flags_json(const PolicyKey *key, const void *field, Text *out)
{
    json_array_begin(out, key->name);
    for (const Word *word = key->words; word->name; word++)
        if (word->value & *(const unsigned *)field)
            json_add_string(out, NULL, word->name);
    json_array_end(out);
}

static int bool_read(_unused_ const PolicyKey *key, char *value, void *field, Text *cause)
{
    const Word *word = choice_find(truths, scalar_strip(value), cause);
    if (!word)
        return -EINVAL;
    *(bool *)field = word->value;
    return 0;
}

static void bool_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    text_add(out, word_by_value(truths, *(const bool *)field)->name);
}

static void bool_json(const PolicyKey *key, const void *field, Text *out)
{
    json_add_bool(out, key->name, *(const bool *)field);
}

/* Returns 0 for a name or number that is not a usable signal. */
static int signal_by_name(const char *name)
{
    uint64_t first = (uint64_t)SIGRTMIN, last = (uint64_t)SIGRTMAX, number = 0;
    if (count_parse(name, &number) == 0)
        return word_by_value(signals, number) || (number >= first && number <= last) ? (int)number : 0;

    if (strncasecmp(name, "RTMIN", 5) == 0 &&
        (!name[5] || (name[5] == '+' && count_parse(name + 6, &number) == 0)))
        return number <= last - first ? (int)(first + number) : 0;

    const Word *word = word_by_name(signals, name);
    return word ? (int)word->value : 0;
}

static int signal_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    const char *typed = scalar_strip(value), *name = typed + (strncasecmp(typed, "SIG", 3) == 0 ? 3 : 0);
    *(int *)field = signal_by_name(name);
    if (*(int *)field > 0 || (key->words && word_by_name(key->words, typed)))
        return 0;

    text_addf(cause, "'%.60s' is not a signal that memgov sends, such as TERM, HUP or RTMIN+1", typed);
    words_guess(signals, name, cause);
    return -EINVAL;
}

static void signal_write(const PolicyKey *key, const void *field, Text *out)
{
    int number = *(const int *)field;
    const Word *word = word_by_value(number == 0 ? key->words : signals, (uint64_t)number);
    if (word)
        text_add(out, word->name);
    else
        text_addf(out, "RTMIN+%d", number - SIGRTMIN);
}

const KeyType key_choice = { choice_read, choice_write, spelling_json, NULL, sizeof(unsigned) };
const KeyType key_flags = { flags_read, flags_write, flags_json, NULL, sizeof(unsigned) };
const KeyType key_bool = { bool_read, bool_write, bool_json, NULL, sizeof(bool) };
const KeyType key_signal = { signal_read, signal_write, spelling_json, NULL, sizeof(int) };
