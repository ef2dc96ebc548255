/* Looks up sections, keys and choices by name, and suggests corrections for unknown names. */
#include <strings.h>

#include "policy/keys/policy-keys.h"
#include "policy/policy-ini.h"
#include "policy/shell-quote.h"
#include "policy/spelling.h"

const Word *word_by_name(const Word *words, const char *name)
{
    for (; words && words->name; words++)
        if (strcasecmp(words->name, name) == 0)
            return words;
    return NULL;
}

const Word *word_by_value(const Word *words, uint64_t value)
{
    for (; words && words->name; words++)
        if (words->value == value)
            return words;
    return NULL;
}

char *scalar_strip(char *value)
{
    value[strcspn(value, "#;")] = '\0';
    quotes_strip(value);
    return blanks_strip(value);
}

const char *schema_section(const Schema *schema, const char *typed)
{
    for (const PolicyKey *key = schema->keys; key < schema->keys + schema->n_keys; key++)
        if (key_starts_section(schema, key) && spelling_same(key->section, typed))
            return key->section;
    return schema->has_environment && spelling_same(ENVIRONMENT_SECTION, typed) ? ENVIRONMENT_SECTION : NULL;
}

const char *schema_find_section(const Schema *schema, const char *typed, Text *cause)
{
    const char *section = schema_section(schema, typed);
    if (section)
        return section;

    Guess guess = { .typed = typed };
    for (const PolicyKey *key = schema->keys; key < schema->keys + schema->n_keys; key++)
        if (key_starts_section(schema, key))
            guess_offer(&guess, key->section);
    if (schema->has_environment)
        guess_offer(&guess, ENVIRONMENT_SECTION);

    text_addf(cause, "unknown section [%.60s]", typed);
    if (schema_section(&host_config_schema, typed))
        text_add(cause, "; it belongs in memgov.conf");
    else if (schema_section(&policy_schema, typed))
        text_add(cause, "; it belongs in a policy");
    else if (!guess_format(&guess, cause))
        text_add(cause, "; memgov.conf(5) lists them");
    return NULL;
}

bool schema_suggest_sections(const Schema *schema, const char *typed, Text *cause)
{
    bool found = false;
    for (const PolicyKey *key = schema->keys; key < schema->keys + schema->n_keys; key++)
        if (spelling_same(key->name, typed)) {
            text_addf(cause, "%s [%s]", found ? " or" : "; it belongs in", key->section);
            found = true;
        }
    return found;
}

const PolicyKey *schema_find_key(const Schema *schema, const char *section, const char *typed, Text *cause)
{
    Guess guess = { .typed = typed };
    for (const PolicyKey *key = schema->keys; key < schema->keys + schema->n_keys; key++) {
        if (!streq(key->section, section))
            continue;
        if (spelling_same(key->name, typed))
            return key;
        guess_offer(&guess, key->name);
    }

    if (*section)
        text_addf(cause, "unknown key '%.60s' in [%s]", typed, section);
    else
        text_addf(cause, "'%.60s' stands before any [section]", typed);

    bool is_slip = guess.best && guess.n_edits <= 1;
    if ((is_slip || !schema_suggest_sections(schema, typed, cause)) && !guess_format(&guess, cause))
        text_add(cause, "; memgov.conf(5) lists the keys");
    return NULL;
}

void schema_done(const Schema *schema, void *object)
{
    for (const PolicyKey *key = schema->keys; key < schema->keys + schema->n_keys; key++)
        if (key->type->done)
            key->type->done(key_field(key, object));
}
