#include "base/json-get.h"

#include <limits.h>
#include <setjmp.h>

#define BLOCK_UNITS 512

/*
 * jansson 2.14 ignores a failed allocation in its lexer, and then reads past its buffer. So it allocates from
 * blocks that the document owns, and a failure jumps out of jansson, which leaks nothing.
 */
typedef struct JsonBlock {
    struct JsonBlock *next;
    size_t n_free;
    max_align_t units[];
} JsonBlock;

static JsonBlock **current_blocks;
static jmp_buf out_of_memory;

static void *block_allocate(size_t size)
{
    size_t n = (size + sizeof(max_align_t) - 1) / sizeof(max_align_t);
    JsonBlock *block = *current_blocks;
    if (!block || block->n_free < n) {
        block = malloc(sizeof(JsonBlock) + MAX(n, BLOCK_UNITS) * sizeof(max_align_t));
        if (!block)
            longjmp(out_of_memory, 1);
        *block = (JsonBlock){ .next = *current_blocks, .n_free = MAX(n, BLOCK_UNITS) };
        *current_blocks = block;
    }
    block->n_free -= n;
    return block->units + block->n_free;
}

static void block_keep(_unused_ void *memory)
{
}

/* jansson seeds its hash tables from /dev/urandom, which never blocks, when it meets the first object. */
static int document_load(JsonDocument *document, const char *text, size_t length, size_t flags)
{
    current_blocks = &document->blocks;
    json_set_alloc_funcs(block_allocate, block_keep);
    if (setjmp(out_of_memory)) {
        json_set_alloc_funcs(malloc, free);
        return -ENOMEM;
    }
    document->root = json_loadb(text, length, JSON_DECODE_ANY | flags, &document->error);
    json_set_alloc_funcs(malloc, free);
    return document->root ? 0 : -EINVAL;
}

/* Bounds the stack and heap that jansson will use. Sets the fault and its position if the text is refused. */
static int limits_check(JsonDocument *document, const char *text, size_t length)
{
    bool in_string = false;
    int depth = 0, n_values = 1;

    document->line = 1;
    for (size_t i = 0; i < length && !document->fault; i++) {
        char c = text[i];
        document->line += c == '\n';
        document->column = c == '\n' ? 0 : document->column + 1;
        if (c == '\0') /* jansson would skip one after a number */
            document->fault = "a NUL byte";
        else if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else if (c == ']' || c == '}')
            depth--;
        else if ((c == '[' || c == '{') && ++depth > JSON_DEPTH_MAX)
            document->fault = "nested more than 32 deep";
        else if ((c == '[' || c == '{' || c == ',') && ++n_values > JSON_VALUES_MAX)
            document->fault = "more than 1048576 values";
    }
    return document->fault ? -EINVAL : 0;
}

int json_parse(JsonDocument *document, const char *text, size_t length)
{
    json_document_done(document);
    int r = limits_check(document, text, length);
    if (r < 0)
        return r;

    r = document_load(document, text, length, 0);
    /* jansson's integers end at INT64_MAX. One larger number must not make the rest unreadable. */
    if (r == -EINVAL && json_error_code(&document->error) == json_error_numeric_overflow)
        r = document_load(document, text, length, JSON_DECODE_INT_AS_REAL);
    if (r == 0)
        return 0;

    /* jansson quotes the input, which may hold characters that a terminal would obey. */
    char *quote = strstr(document->error.text, " near '");
    if (quote)
        *quote = '\0';
    document->fault = r == -ENOMEM ? "out of memory" : document->error.text;
    document->line = (size_t)MAX(document->error.line, 1);
    document->column = (size_t)MAX(document->error.column, 1);
    return r;
}

void json_document_done(JsonDocument *document)
{
    for (JsonBlock *block = document->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *document = (JsonDocument){ 0 };
}

static const json_t *member_get(const json_t *parent, const char *key)
{
    return key ? json_object_get(parent, key) : parent;
}

int json_get_signed(const json_t *parent, const char *key, int64_t *ret)
{
    const json_t *value = member_get(parent, key);
    if (!json_is_number(value))
        return value ? -EINVAL : -ENOENT;

    double real = json_real_value(value); /* 0 for an integer */
    if (real < -0x1p63 || real >= 0x1p63)
        return -ERANGE;
    if (real != (double)(int64_t)real)
        return -EINVAL;
    *ret = json_is_integer(value) ? json_integer_value(value) : (int64_t)real;
    return 0;
}

/* The value times `scale`. With a scale of 1 it must be whole. */
static int scaled_get(const json_t *value, unsigned scale, uint64_t *ret)
{
    if (json_is_null(value)) {
        *ret = UINT64_MAX;
        return 0;
    }
    if (!json_is_number(value))
        return value ? -EINVAL : -ENOENT;

    double real = json_number_value(value);
    if (real < 0 || real >= 0x1p64)
        return -ERANGE;
    uint64_t whole = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real, scaled;
    double fraction = real - (double)whole;
    if (scale == 1 && fraction > 0)
        return -EINVAL;

    /* Below 2^33 s, the year 2242, a double is within half a microsecond, so rounding restores the digits. */
    if (__builtin_mul_overflow(whole, scale, &scaled) ||
        __builtin_add_overflow(scaled, (uint64_t)(fraction * scale + 0.5), &scaled))
        return -ERANGE;
    bool finer_digits_rounded_up = scaled < UINT64_C(1) << 53 && (double)scaled / scale > real;
    *ret = scaled - finer_digits_rounded_up;
    return 0;
}

int json_get_unsigned(const json_t *parent, const char *key, uint64_t *ret)
{
    return scaled_get(member_get(parent, key), 1, ret);
}

int json_get_seconds(const json_t *parent, const char *key, uint64_t *ret_usec)
{
    return scaled_get(member_get(parent, key), 1000000, ret_usec);
}

int json_get_percent(const json_t *parent, const char *key, unsigned *ret)
{
    uint64_t share;
    int r = scaled_get(member_get(parent, key), 100, &share);
    if (r < 0 || share > UINT_MAX)
        return r < 0 ? r : -ERANGE;
    *ret = (unsigned)share;
    return 0;
}

const char *json_string_or(const json_t *parent, const char *key, const char *fallback)
{
    const char *string = json_string_value(member_get(parent, key));
    return string ? string : fallback;
}

int64_t json_signed_or(const json_t *parent, const char *key, int64_t fallback)
{
    json_get_signed(parent, key, &fallback);
    return fallback;
}

uint64_t json_unsigned_or(const json_t *parent, const char *key, uint64_t fallback)
{
    json_get_unsigned(parent, key, &fallback);
    return fallback;
}

uint64_t json_seconds_or(const json_t *parent, const char *key, uint64_t fallback_usec)
{
    json_get_seconds(parent, key, &fallback_usec);
    return fallback_usec;
}
