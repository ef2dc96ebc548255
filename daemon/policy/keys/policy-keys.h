/* The keys of policies and of memgov.conf, and the types of their values. */
#pragma once

#include "base/text.h"
#include "core/policy.h"

#define KEYS_MAX 96
#define ENVIRONMENT_SECTION "environment"

typedef struct PolicyKey PolicyKey;

/* A name for a number. If several share a number, the first is written. A NULL name ends a list. */
typedef struct Word {
    const char *name;
    uint64_t value;
} Word;

/* How to parse and write one type of value. `field` points to the value in the Policy or HostConfig. */
typedef struct KeyType {
    /* May modify `value`. `field` starts zeroed. On -EINVAL, `cause` says why. */
    int (*parse)(const PolicyKey *key, char *value, void *field, Text *cause);
    void (*write)(const PolicyKey *key, const void *field, Text *out);
    void (*write_json)(const PolicyKey *key, const void *field, Text *out);
    void (*done)(void *field); /* NULL if the value owns no memory */
    size_t size;
} KeyType;

struct PolicyKey {
    const char *section, *name;
    size_t offset;
    const KeyType *type;
    uint64_t min, max; /* of a number; max = 0 means no upper bound */
    const Word *words; /* the choices, or names such as "auto" that may be out of bounds */
};

typedef struct Schema {
    const PolicyKey *keys; /* grouped by section */
    size_t n_keys;
    bool has_environment;
} Schema;

extern const Schema policy_schema, host_config_schema;

/* policy-numbers.c */
extern const KeyType key_size, key_time, key_count, key_share, key_integer, key_size_or_share,
    key_count_or_share;
/* policy-window.c */
extern const KeyType key_window;
/* policy-choices.c */
extern const KeyType key_choice, key_flags, key_bool, key_signal;
/* policy-strings.c */
extern const KeyType key_text, key_path, key_preset, key_unit, key_units, key_containers, key_names,
    key_globs, key_command;

static inline void *key_field(const PolicyKey *key, const void *object)
{
    return (char *)object + key->offset;
}

static inline bool key_starts_section(const Schema *schema, const PolicyKey *key)
{
    return key == schema->keys || !streq(key[-1].section, key->section);
}

const Word *word_by_name(const Word *words, const char *name);
const Word *word_by_value(const Word *words, uint64_t value);

/* Strips what cannot be part of a number or a choice: quotes, and a comment with no blank before it. */
char *scalar_strip(char *value);

/* Returns the canonical spelling of a section's name, or NULL if it is unknown. */
const char *schema_section(const Schema *schema, const char *typed);

/* For an unknown name these return NULL, and `cause` suggests what was probably meant. */
const char *schema_find_section(const Schema *schema, const char *typed, Text *cause);
const PolicyKey *schema_find_key(const Schema *schema, const char *section, const char *typed, Text *cause);

/* Adds "; it belongs in [SECTION]" if there is a key of this name, and says whether there is. */
bool schema_suggest_sections(const Schema *schema, const char *typed, Text *cause);

/* Frees what the keys of the object own. */
void schema_done(const Schema *schema, void *object);
