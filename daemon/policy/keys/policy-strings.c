/* Parses and writes policy values that are strings, lists and commands. An empty value unsets them. */
#include <ctype.h>
#include <stdio.h>

#include "base/json.h"
#include "base/strv.h"
#include "policy/keys/policy-keys.h"
#include "policy/policy.h"
#include "policy/shell-quote.h"

#define UNIT_NAME_MAX 255

static int string_read(_unused_ const PolicyKey *key, char *value, void *field, _unused_ Text *cause)
{
    quotes_strip(value);
    *(char **)field = *value ? strdup(value) : NULL;
    return *value && !*(char **)field ? -ENOMEM : 0;
}

static void string_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    const char *string = *(char *const *)field;
    if (!string || !*string)
        return;

    bool is_bare = *string != ' ' && string[strlen(string) - 1] != ' ' && !strpbrk(string, "#;'\"\\\t");
    for (const char *p = string; *p; p++)
        is_bare = is_bare && isascii(*p);
    if (is_bare)
        text_add(out, string);
    else
        quotes_add(out, string);
}

static void string_json(const PolicyKey *key, const void *field, Text *out)
{
    json_add_string(out, key->name, *(char *const *)field);
}

static void string_done(void *field)
{
    free(TAKE_PTR(*(char **)field));
}

static int path_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    int r = string_read(key, value, field, cause);
    if (r < 0 || !*value || *value == '/')
        return r;
    text_addf(cause, "'%.60s' is not an absolute path", value);
    return -EINVAL;
}

static int preset_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    value = scalar_strip(value);
    for (char *p = value; *p; p++)
        *p = (char)tolower((unsigned char)*p);
    while (policy_name_length(value) < strlen(value))
        value[policy_name_length(value)] = '\0';

    if (*value && !policy_name_is_valid(value)) {
        text_addf(cause, "'%.60s' is not a preset's name, such as gunicorn", value);
        return -EINVAL;
    }
    return string_read(key, value, field, cause);
}

/* As with systemctl, a unit name without a suffix means a service. */
static int unit_complete(char **name, bool may_be_glob, Text *cause)
{
    bool is_glob = strpbrk(*name, "*?[");
    const char *type = strrchr(*name, '.');
    if (!is_glob && !(type && (streq(type, ".service") || streq(type, ".scope") || streq(type, ".slice")))) {
        char *longer;
        if (asprintf(&longer, "%s.service", *name) < 0)
            return -ENOMEM;
        free(*name);
        *name = longer;
    }

    bool is_valid = **name != '.' && strlen(*name) <= UNIT_NAME_MAX && (may_be_glob || !is_glob);
    for (const char *p = *name; *p; p++)
        is_valid =
            is_valid && (isalnum((unsigned char)*p) || strchr(is_glob ? ":-_.\\@*?[]!^" : ":-_.\\@", *p));
    if (is_valid)
        return 0;

    text_addf(cause, "'%.60s' is not %s", *name,
              may_be_glob ? "a unit's name or a glob"
                          : "the name of one unit; 'units' takes several, and globs");
    return -EINVAL;
}

static int unit_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    int r = string_read(key, value, field, cause);
    return r < 0 || !*value ? r : unit_complete(field, false, cause);
}

static int list_read(_unused_ const PolicyKey *key, char *value, void *field, Text *cause)
{
    if (streq(value, "\"\"") || streq(value, "''"))
        return 0;

    int r = words_split(value, WORDS_LIST, field, cause);
    STRV_FOREACH(word, *(char ***)field)
        if (r == 0 && !**word) {
            text_add(cause, "an item of the list is empty");
            r = -EINVAL;
        }
    return r;
}

/* Names seldom hold blanks, so quotes around the whole value enclose the list and not one name. */
static int names_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    quotes_strip(value);
    return list_read(key, value, field, cause);
}

static bool is_ambiguous(const char *value)
{
    const char *closing = *value == '"' || *value == '\'' ? quote_end(value) : NULL;
    return closing && !closing[1] && strpbrk(value, " \t,");
}

/* Rejects unclear quotes: a wrong guess would protect all workers ("postgres: *") or none ("cron* sshd*"). */
static int globs_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    if (!is_ambiguous(value))
        return list_read(key, value, field, cause);

    text_addf(cause, "%.60s could be several globs (drop the quotes) or one (add a comma after them)", value);
    return -EINVAL;
}

static int units_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    int r = names_read(key, value, field, cause);
    for (char **name = *(char ***)field; r == 0 && name && *name; name++)
        r = unit_complete(name, true, cause);
    return r;
}

/* Docker shows a name with a slash before it, in `docker inspect` for one. */
static int containers_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    int r = names_read(key, value, field, cause);
    for (char **name = *(char ***)field; r == 0 && name && *name; name++) {
        if (**name == '/')
            memmove(*name, *name + 1, strlen(*name));

        bool is_valid = **name;
        for (const char *p = *name; *p; p++)
            is_valid = is_valid && isascii(*p) && (isalnum(*p) || strchr("_.-*?[]!^", *p));
        if (!is_valid) {
            text_addf(
                cause,
                "'%.60s' is not a container's name or a glob; 'docker ps' and 'podman ps' show the names",
                *name);
            r = -EINVAL;
        }
    }
    return r;
}

static int command_read(_unused_ const PolicyKey *key, char *value, void *field, Text *cause)
{
    quotes_strip(value);
    int r = words_split(value, WORDS_COMMAND, field, cause);
    char **words = *(char ***)field;
    if (r < 0 || !words || *words[0])
        return r;
    text_add(cause, "the program's name is empty");
    return -EINVAL;
}

static void globs_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    size_t start = out->length;
    words_join(out, *(char **const *)field);
    if (is_ambiguous(text_string(out) + start))
        text_add(out, ",");
}

/* For the types that strip quotes around the whole value: a lone quoted word needs a second pair. */
static void list_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    char *const *words = *(char **const *)field;
    _cleanup_(text_done) Text joined = { 0 };
    words_join(&joined, words);

    if (strv_length(words) == 1 && !streq(text_string(&joined), words[0]))
        quotes_add(out, text_string(&joined));
    else
        text_add(out, text_string(&joined));
    out->cut |= joined.cut;
}

static void list_json(const PolicyKey *key, const void *field, Text *out)
{
    json_array_begin(out, key->name);
    STRV_FOREACH(word, *(char **const *)field)
        json_add_string(out, NULL, *word);
    json_array_end(out);
}

static void list_done(void *field)
{
    strv_free(TAKE_PTR(*(char ***)field));
}

const KeyType key_text = { string_read, string_write, string_json, string_done, sizeof(char *) };
const KeyType key_path = { path_read, string_write, string_json, string_done, sizeof(char *) };
const KeyType key_preset = { preset_read, string_write, string_json, string_done, sizeof(char *) };
const KeyType key_unit = { unit_read, string_write, string_json, string_done, sizeof(char *) };
const KeyType key_globs = { globs_read, globs_write, list_json, list_done, sizeof(char **) };
const KeyType key_names = { names_read, list_write, list_json, list_done, sizeof(char **) };
const KeyType key_units = { units_read, list_write, list_json, list_done, sizeof(char **) };
const KeyType key_containers = { containers_read, list_write, list_json, list_done, sizeof(char **) };
const KeyType key_command = { command_read, list_write, list_json, list_done, sizeof(char **) };
