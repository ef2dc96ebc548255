/*
 * Reads JSON strictly (RFC 8259), with exact 64-bit integers. The getters mirror base/json.h.
 *
 *     _cleanup_(json_document_done) JsonDocument document = { 0 };
 *     if (json_parse(&document, line, length) < 0)
 *         ... document.fault, document.line, document.column
 *     r = json_get_unsigned(document.root, "bytes", &bytes);
 *     for (const Json *worker = json_first(document.root, "workers"); worker; worker = worker->next)
 */
#pragma once

#include "base/macro.h"

#define JSON_DEPTH_MAX 32
#define JSON_VALUES_MAX (1 << 20)

typedef enum JsonType {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} JsonType;

typedef struct Json {
    JsonType type;
    const char *key;          /* of an object's member; else NULL */
    const char *text;         /* a string, decoded, or a number as it was written */
    const struct Json *first; /* of an array's items or an object's members */
    const struct Json *next;
} Json;

/* It starts zeroed. Parsing into it again reuses its memory, and ends the life of the values before. */
typedef struct JsonDocument {
    const Json *root;
    const char *fault; /* after a failure, with its place, counted from 1 */
    size_t line, column;

    Json *values;
    char *strings;
    size_t values_capacity, strings_capacity;
} JsonDocument;

/* Takes one value with white space around it. Strings must be UTF-8 with no \u0000. -EINVAL or -ENOMEM. */
int json_parse(JsonDocument *document, const char *text, size_t length);
void json_document_done(JsonDocument *document);

/*
 * All of these take a NULL parent, which has no members, and a NULL key, which means the parent itself.
 * Of two members with one key they find the first.
 */
const Json *json_get(const Json *parent, const char *key);
const Json *json_first(const Json *parent, const char *key);
size_t json_length(const Json *parent, const char *key);

/* -ENOENT when it is missing, -EINVAL for another type, -ERANGE when it does not fit. `ret` is then
 * untouched. */
int json_get_string(const Json *parent, const char *key, const char **ret);
int json_get_bool(const Json *parent, const char *key, bool *ret);
int json_get_signed(const Json *parent, const char *key, int64_t *ret);
/* null is UNLIMITED or NEVER. Seconds come as microseconds, and percent in hundredths; finer digits are cut.
 */
int json_get_unsigned(const Json *parent, const char *key, uint64_t *ret);
int json_get_seconds(const Json *parent, const char *key, uint64_t *ret_usec);
int json_get_percent(const Json *parent, const char *key, unsigned *ret);

/* The same, with a fallback for any failure. */
const char *json_string_or(const Json *parent, const char *key, const char *fallback);
bool json_bool_or(const Json *parent, const char *key, bool fallback);
int64_t json_signed_or(const Json *parent, const char *key, int64_t fallback);
uint64_t json_unsigned_or(const Json *parent, const char *key, uint64_t fallback);
uint64_t json_seconds_or(const Json *parent, const char *key, uint64_t fallback_usec);
