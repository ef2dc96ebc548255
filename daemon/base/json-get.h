/*
 * Parses JSON with jansson, and reads values by the conventions that base/json.h writes them with.
 * Walk the result with jansson's own functions. Do not change it or count references: the document owns it.
 */
#pragma once

#include <jansson.h>

#include "base/macro.h"

#define JSON_DEPTH_MAX 32
#define JSON_VALUES_MAX (1 << 20)

/* Start from zeroes. Parsing into a document again frees the values that it held. */
typedef struct JsonDocument {
    const json_t *root;
    const char *fault; /* the cause of a failure; line and column count from 1 */
    size_t line, column;

    json_error_t error;
    struct JsonBlock *blocks;
} JsonDocument;

/* Returns -EINVAL or -ENOMEM on failure. Main thread only, since it swaps jansson's global allocator. */
int json_parse(JsonDocument *document, const char *text, size_t length);
void json_document_done(JsonDocument *document);

/*
 * These read the member `key` of `parent`, or `parent` itself if `key` is NULL. They return -ENOENT if it is
 * missing, -EINVAL for another type and -ERANGE if it does not fit, and then leave `ret` as it was.
 */
int json_get_signed(const json_t *parent, const char *key, int64_t *ret);
/* null is UNLIMITED or NEVER. Seconds become microseconds and percent hundredths; finer digits are cut. */
int json_get_unsigned(const json_t *parent, const char *key, uint64_t *ret);
int json_get_seconds(const json_t *parent, const char *key, uint64_t *ret_usec);
int json_get_percent(const json_t *parent, const char *key, unsigned *ret);

/* The same, with a fallback for any failure. */
const char *json_string_or(const json_t *parent, const char *key, const char *fallback);
int64_t json_signed_or(const json_t *parent, const char *key, int64_t fallback);
uint64_t json_unsigned_or(const json_t *parent, const char *key, uint64_t fallback);
uint64_t json_seconds_or(const json_t *parent, const char *key, uint64_t fallback_usec);
