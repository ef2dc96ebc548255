#include "policy/policy-draft.h"

#include <ctype.h>
#include <stdio.h>

#include "base/strv.h"
#include "policy/policy-ini.h"
#include "policy/shell-quote.h"

#define FAULTS_MAX 20

void draft_done(Draft *draft)
{
    strv_free(draft->paths);
    strv_free(draft->variables);
    strv_free(draft->origin_notes);
    free(draft->preset);
}

void policy_error_add(Text *error, const char *path, unsigned line, const char *cause)
{
    text_add_plain(error, path);
    if (line > 0)
        text_addf(error, ":%u", line);
    text_add(error, ": ");
    text_add_plain(error, cause);
    text_add(error, "\n");
}

void draft_place(const Draft *draft, Origin origin, Text *out)
{
    if (origin.line == 0)
        text_add(out,
                 strv_length(draft->paths) > draft->n_drop_ins ? draft->paths[draft->n_drop_ins] : "policy");
    else if (origin.layer == LAYER_SETTINGS)
        text_addf(out, "--set %.100s", draft->settings[origin.line - 1]);
    else
        text_addf(out, "%s:%u", draft->paths[origin.layer - 1], origin.line);
}

void draft_fault(Draft *draft, Origin origin, const char *format, ...)
{
    if (draft->gave_up)
        return;

    _cleanup_(text_done) Text place = { 0 }, cause = { 0 };
    draft_place(draft, origin, &place);
    draft->gave_up = ++draft->n_faults > FAULTS_MAX;

    va_list arguments;
    va_start(arguments, format);
    text_addv(&cause, format, arguments);
    va_end(arguments);

    policy_error_add(draft->error, text_string(&place), 0,
                     draft->gave_up ? "too many errors; the rest was not read" : text_string(&cause));
    draft->result = -EINVAL;
}

void draft_fail(Draft *draft, Origin origin, int result, const char *cause)
{
    if (result >= 0)
        return;

    draft_fault(draft, origin, "%s", result == -ENOMEM ? "out of memory" : cause);
    if (result == -ENOMEM) {
        draft->result = result;
        draft->gave_up = true;
    }
}

static void duplicate_report(Draft *draft, const char *section, const char *name, unsigned first_line)
{
    if (draft->at.layer == LAYER_SETTINGS)
        draft_fault(draft, draft->at, "%s.%s is set twice", section, name);
    else
        draft_fault(draft, draft->at, "%s.%s is set twice; first on line %u", section, name, first_line);
}

static bool variable_name_is_valid(const char *name)
{
    for (const char *p = name; *p; p++)
        if (!isalnum((unsigned char)*p) && *p != '_')
            return false;
    return *name && !isdigit((unsigned char)*name) && strlen(name) <= INI_KEY_MAX;
}

/* Sets the variable at this place in the environment, which may be one past its end. */
static int variable_store(Draft *draft, size_t index, const char *name, char *value)
{
    _cleanup_(text_done) Text variable = { 0 };
    quotes_strip(value);
    text_addf(&variable, "%s=%s", name, value);
    if (variable.cut)
        return -ENOMEM;

    draft->variable_origins[index] = draft->at;
    draft_note_origin(draft, ENVIRONMENT_SECTION, name, true);
    if (index == strv_length(*draft->environment))
        return strv_add(draft->environment, variable.data);
    free((*draft->environment)[index]);
    (*draft->environment)[index] = TAKE_PTR(variable.data);
    return 0;
}

static void variable_assign(Draft *draft, const char *name, char *value)
{
    if (!variable_name_is_valid(name)) {
        draft_fault(draft, draft->at, "'%.60s' is not a variable's name: use letters, digits and '_'", name);
        return;
    }
    STRV_FOREACH(seen, draft->variables)
        if (streq(*seen, name)) {
            duplicate_report(draft, ENVIRONMENT_SECTION, name,
                             draft->variable_lines[seen - draft->variables]);
            return;
        }

    size_t index = strv_length(*draft->environment);
    STRV_FOREACH(variable, *draft->environment)
        if (startswith(*variable, name) && (*variable)[strlen(name)] == '=')
            index = (size_t)(variable - *draft->environment);
    if (index == ENVIRONMENT_MAX) {
        draft_fault(draft, draft->at, "more than %d variables", ENVIRONMENT_MAX);
        draft->gave_up = true;
        return;
    }

    draft->has_own_variables |= draft->at.layer < draft->first_preset_layer;
    draft->variable_lines[strv_length(draft->variables)] = draft->at.line;
    int r = strv_add(&draft->variables, name);
    if (r == 0 && draft_overrules(draft, draft->variable_origins[index]))
        r = variable_store(draft, index, name, value);
    draft_fail(draft, draft->at, r, "");
}

/* Two keys affect the parsing itself: `version` and `preset`. */
static void key_apply_to_parser(Draft *draft, const PolicyKey *key, const void *parsed)
{
    if (streq(key->name, "version") && *(const unsigned *)parsed > POLICY_VERSION) {
        draft_fault(draft, draft->at,
                    "this is format version %u, and this memgov reads only version %d; upgrade memgov",
                    *(const unsigned *)parsed, POLICY_VERSION);
        draft->gave_up = true;
    }

    /* A preset given with --set or in a drop-in replaces the one that the file names. */
    if (key->type == &key_preset && draft_overrules(draft, draft->preset_origin)) {
        free(draft->preset);
        const char *name = *(char *const *)parsed;
        draft->preset_origin = draft->at;
        draft->preset = name ? strdup(name) : NULL;
        draft_fail(draft, draft->at, name && !draft->preset ? -ENOMEM : 0, "");
    }
}

static void key_assign(Draft *draft, const PolicyKey *key, char *value)
{
    size_t index = (size_t)(key - draft->schema->keys);
    if (draft->key_lines[index] > 0) {
        duplicate_report(draft, key->section, key->name, draft->key_lines[index]);
        return;
    }
    /* As with systemd, a drop-in may add to a list several times, and may reset a key before it sets it. */
    if (!draft_reads_drop_in(draft) || (*value && !key_is_list(key)))
        draft->key_lines[index] = draft->at.line;

    /*
     * An empty value unsets a string or a list. An empty number is an error, often an unset template
     * variable.
     */
    if (!*value && !key->type->done) {
        draft_fault(draft, draft->at, "%s.%s has no value", key->section, key->name);
        return;
    }

    union {
        Amount amount;
        Window window;
        char *string;
        char **list;
        unsigned number;
    } parsed;
    memset(&parsed, 0, sizeof(parsed));

    Text cause = TEXT_FIXED(CAUSE_SIZE);
    text_addf(&cause, "%s.%s: ", key->section, key->name);
    int r = key->type->parse(key, value, &parsed, &cause);
    draft_fail(draft, draft->at, r, cause.data);
    if (r == 0) {
        key_apply_to_parser(draft, key, &parsed);
        draft_take(draft, key, &parsed);
    } else if (key->type->done) {
        key->type->done(&parsed);
    }
}

static void draft_assign(Draft *draft, const char *section, const char *name, char *value)
{
    if (startswith(value, "\u201c") || startswith(value, "\u2018") || startswith(value, "\u201e")) {
        draft_fault(draft, draft->at, "the value starts with a typographic quote; use \" or '");
        return;
    }
    if (streq(section, ENVIRONMENT_SECTION)) {
        variable_assign(draft, name, value);
        return;
    }

    Text cause = TEXT_FIXED(CAUSE_SIZE);
    const PolicyKey *key = schema_find_key(draft->schema, section, name, &cause);
    if (key)
        key_assign(draft, key, value);
    else
        draft_fault(draft, draft->at, "%s", cause.data);
}

static bool entry_handle(void *context, const IniEntry *entry)
{
    Draft *draft = context;
    draft->at.line = entry->line;
    if (entry->fault) {
        draft_fault(draft, draft->at, "%s", entry->fault);
        return !draft->gave_up;
    }

    /* An unknown section is one fault, at its header, and not one more for each of its keys. */
    if (!entry->key) {
        Text cause = TEXT_FIXED(CAUSE_SIZE);
        draft->skips_section = !schema_find_section(draft->schema, entry->section, &cause);
        if (draft->skips_section)
            draft_fault(draft, draft->at, "%s", cause.data);
    } else if (!draft->skips_section) {
        const char *section = schema_section(draft->schema, entry->section);
        draft_assign(draft, section ? section : "", entry->key, entry->value);
    }
    return !draft->gave_up;
}

static int layer_read(Draft *draft, size_t layer, Document *document)
{
    draft->at = (Origin){ .layer = (unsigned)layer };
    draft->variables = strv_free(draft->variables);
    draft->skips_section = false;
    memset(draft->key_lines, 0, sizeof(draft->key_lines));

    if (document->contents.length == 0 || draft->gave_up)
        return 0;
    return ini_scan(document->contents.data, document->contents.length, entry_handle, draft);
}

void draft_read_document(Draft *draft, Document *document, DropIns drop_ins)
{
    int r = 0;
    for (size_t i = drop_ins.n; r == 0 && i-- > 0;)
        r = strv_add(&draft->paths, drop_ins.documents[i].path);
    if (r == 0)
        r = strv_add(&draft->paths, document->path);

    size_t layer = strv_length(draft->paths);
    if (r == 0)
        r = layer_read(draft, layer, document);
    ARRAY_FOREACH(drop_in, drop_ins.documents, drop_ins.n)
        if (r == 0)
            r = layer_read(draft, --layer, drop_in);
    draft_fail(draft, (Origin){ 0 }, r, "");
}

static int setting_apply(Draft *draft, char *setting, Text *cause)
{
    const char *fault = ini_text_fault(setting);
    char *equals = strchr(setting, '=');
    if (fault || !equals) {
        text_add(cause, fault ? fault : "expected SECTION.KEY=VALUE");
        return -EINVAL;
    }

    *equals = '\0';
    char *dot = strchr(setting, '.');
    if (!dot) {
        text_add(cause, "expected SECTION.KEY=VALUE");
        schema_suggest_sections(draft->schema, setting, cause);
        return -EINVAL;
    }

    *dot = '\0';
    const char *section = schema_find_section(draft->schema, setting, cause);
    if (!section)
        return -EINVAL;
    draft_assign(draft, section, blanks_strip(dot + 1), blanks_strip(equals + 1));
    return 0;
}

void draft_read_settings(Draft *draft, char *const *settings)
{
    draft->settings = settings;
    draft->at = (Origin){ .layer = LAYER_SETTINGS };
    STRV_FOREACH(setting, settings) {
        _cleanup_free_ char *copy = strdup(*setting);
        Text cause = TEXT_FIXED(CAUSE_SIZE);
        draft->at.line++;
        int r = copy ? setting_apply(draft, copy, &cause) : -ENOMEM;
        draft_fail(draft, draft->at, r, cause.data);
    }
}
