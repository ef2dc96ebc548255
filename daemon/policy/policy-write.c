/* Writes policies and memgov.conf as INI and as JSON. */
#include "base/json.h"
#include "base/strv.h"
#include "policy/keys/policy-keys.h"
#include "policy/policy.h"

typedef struct Writer {
    Text *out;
    const char *section; /* of the last line written */
    char *const *origins;
} Writer;

static void origins_write(const Writer *writer, const char *section, const char *name, size_t name_length)
{
    Text prefix = TEXT_FIXED(256);
    text_addf(&prefix, "%s.%.*s=", section, (int)name_length, name);

    const char *separator = "  # ";
    STRV_FOREACH(origin, writer->origins)
        if (startswith(*origin, prefix.data)) {
            text_add(writer->out, separator);
            text_add_plain(writer->out, *origin + prefix.length);
            separator = ", ";
        }
}

static void line_write(Writer *writer, const char *section, const char *name, size_t name_length,
                       const Text *value)
{
    if (!writer->section || !streq(writer->section, section))
        text_addf(writer->out, "%s[%s]\n", writer->section ? "\n" : "", section);
    writer->section = section;

    text_addf(writer->out, "%.*s =%s%s", (int)name_length, name, value->length > 0 ? " " : "",
              text_string(value));
    origins_write(writer, section, name, name_length);
    text_add(writer->out, "\n");
    writer->out->cut |= value->cut;
}

static void keys_write(Writer *writer, const Schema *schema, const void *object, const void *base)
{
    for (const PolicyKey *key = schema->keys; key < schema->keys + schema->n_keys; key++) {
        _cleanup_(text_done) Text value = { 0 }, inherited = { 0 };
        key->type->write(key, key_field(key, object), &value);
        if (base)
            key->type->write(key, key_field(key, base), &inherited);
        if (!base || !streq(text_string(&value), text_string(&inherited)))
            line_write(writer, key->section, key->name, strlen(key->name), &value);
    }
}

static bool has_variable(const Policy *policy, const char *variable)
{
    STRV_FOREACH(own, policy->environment)
        if (streq(*own, variable))
            return true;
    return false;
}

void policy_write(const Policy *policy, const Policy *base, Text *out)
{
    Writer writer = { .out = out, .origins = base ? NULL : policy->origins };
    keys_write(&writer, &policy_schema, policy, base);

    STRV_FOREACH(variable, policy->environment) {
        if (base && has_variable(base, *variable))
            continue;

        _cleanup_(text_done) Text value = { 0 };
        size_t name_length = strcspn(*variable, "=");
        char *string = *variable + name_length + 1;
        key_text.write(NULL, &string, &value);
        line_write(&writer, ENVIRONMENT_SECTION, *variable, name_length, &value);
    }
}

void host_config_write(const HostConfig *config, Text *out)
{
    keys_write(&(Writer){ .out = out, .origins = config->origins }, &host_config_schema, config, NULL);
}

static void keys_write_json(const Schema *schema, const void *object, Text *out)
{
    for (size_t i = 0; i < schema->n_keys; i++) {
        const PolicyKey *key = &schema->keys[i];
        if (key_starts_section(schema, key))
            json_object_begin(out, key->section);
        key->type->write_json(key, key_field(key, object), out);
        if (i + 1 == schema->n_keys || key_starts_section(schema, key + 1))
            json_object_end(out);
    }
}

static void origins_write_json(char *const *origins, Text *out)
{
    if (!origins)
        return;

    json_array_begin(out, "origins");
    STRV_FOREACH(origin, origins) {
        size_t key_length = strcspn(*origin, "=");
        _cleanup_free_ char *key = strndup(*origin, key_length);
        out->cut |= !key;
        json_object_begin(out, NULL);
        json_add_string(out, "key", key);
        json_add_string(out, "place", *origin + key_length + 1);
        json_object_end(out);
    }
    json_array_end(out);
}

void policy_write_json(const Policy *policy, Text *out)
{
    keys_write_json(&policy_schema, policy, out);

    json_object_begin(out, ENVIRONMENT_SECTION);
    STRV_FOREACH(variable, policy->environment) {
        size_t name_length = strcspn(*variable, "=");
        _cleanup_free_ char *name = strndup(*variable, name_length);
        out->cut |= !name;
        json_add_string(out, name, *variable + name_length + 1);
    }
    json_object_end(out);
    origins_write_json(policy->origins, out);
}

void host_config_write_json(const HostConfig *config, Text *out)
{
    keys_write_json(&host_config_schema, config, out);
    origins_write_json(config->origins, out);
}
