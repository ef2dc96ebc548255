#include "base/json-read.h"

#include <ctype.h>

#include "base/text.h"

typedef struct Parser {
    const char *p, *end;
    Json *free_value, *values_end;
    char *free_text;
    const char *fault;
} Parser;

static bool fail(Parser *parser, const char *fault)
{
    parser->fault = parser->p == parser->end ? "the text ends too soon" : fault;
    return false;
}

static char peek(const Parser *parser)
{
    if (parser->p == parser->end)
        return '\0';
    return *parser->p;
}

static bool take(Parser *parser, const char *word)
{
    size_t n = strlen(word);
    bool found = (size_t)(parser->end - parser->p) >= n && memcmp(parser->p, word, n) == 0;
    parser->p += found ? n : 0;
    return found;
}

static bool take_any(Parser *parser, const char *set)
{
    bool found = peek(parser) && strchr(set, peek(parser));
    parser->p += found;
    return found;
}

static void blanks_skip(Parser *parser)
{
    while (peek(parser) == ' ' || peek(parser) == '\n' || peek(parser) == '\t' || peek(parser) == '\r')
        parser->p++;
}

static bool digits_take(Parser *parser)
{
    const char *start = parser->p;
    while (isdigit((unsigned char)peek(parser)))
        parser->p++;
    return parser->p > start || fail(parser, "expected a digit");
}

static bool number_take(Parser *parser, const char **ret)
{
    const char *start = parser->p;
    take(parser, "-");
    if ((!take(parser, "0") && !digits_take(parser)) || (take(parser, ".") && !digits_take(parser)))
        return false;
    if (take_any(parser, "eE")) {
        take_any(parser, "+-");
        if (!digits_take(parser))
            return false;
    }

    *ret = parser->free_text;
    parser->free_text = mempcpy(parser->free_text, start, (size_t)(parser->p - start));
    *parser->free_text++ = '\0';
    return true;
}

static bool code_unit_take(Parser *parser, uint32_t *ret)
{
    *ret = 0;
    for (int i = 0; i < 4; i++, parser->p++) {
        int digit = tolower((unsigned char)peek(parser));
        if (!isxdigit(digit))
            return fail(parser, "expected four hexadecimal digits after \\u");
        *ret = *ret << 4 | (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

static char *utf8_encode(char *to, uint32_t character)
{
    static const uint32_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    unsigned n_more = 0U + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(leads[n_more] | character >> (6 * n_more));
    while (n_more-- > 0)
        *to++ = (char)(0x80 | (character >> (6 * n_more) & 0x3f));
    return to;
}

static bool escape_take(Parser *parser)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (take_any(parser, letters)) {
        *parser->free_text++ = meanings[strchr(letters, parser->p[-1]) - letters];
        return true;
    }

    uint32_t character, low;
    if (!take(parser, "u"))
        return fail(parser, "unknown escape");
    if (!code_unit_take(parser, &character))
        return false;
    if (character >> 10 == 0x36 && take(parser, "\\u") && code_unit_take(parser, &low) && low >> 10 == 0x37)
        character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
    if (character == 0 || (character >= 0xd800 && character < 0xe000))
        return fail(parser, character == 0 ? "a string holds \\u0000" : "half of a surrogate pair");

    parser->free_text = utf8_encode(parser->free_text, character);
    return true;
}

static bool character_take(Parser *parser)
{
    if ((unsigned char)peek(parser) < ' ')
        return fail(parser, "a string holds a control character");

    size_t n = 1;
    if (!isascii(*parser->p)) {
        char bytes[5] = "";
        uint32_t character;
        memcpy(bytes, parser->p, MIN((size_t)(parser->end - parser->p), sizeof(bytes) - 1));
        n = utf8_decode(bytes, &character);
        if (n == 0)
            return fail(parser, "a string is not valid UTF-8");
    }
    while (n-- > 0)
        *parser->free_text++ = *parser->p++;
    return true;
}

static bool string_take(Parser *parser, const char **ret)
{
    if (!take(parser, "\""))
        return fail(parser, "expected a string");

    *ret = parser->free_text;
    while (!take(parser, "\""))
        if (!(take(parser, "\\") ? escape_take(parser) : character_take(parser)))
            return false;
    *parser->free_text++ = '\0';
    return true;
}

/* Takes a scalar, or the bracket that opens an array or object. */
static bool value_begin(Parser *parser, Json *value)
{
    static const char *const words[] = {
        [JSON_NULL] = "null", [JSON_FALSE] = "false", [JSON_TRUE] = "true",
        [JSON_ARRAY] = "[",   [JSON_OBJECT] = "{",
    };

    blanks_skip(parser);
    value->type = peek(parser) == '"' ? JSON_STRING : JSON_NUMBER;
    if (value->type == JSON_STRING)
        return string_take(parser, &value->text);
    if (peek(parser) == '-' || isdigit((unsigned char)peek(parser)))
        return number_take(parser, &value->text);

    for (value->type = JSON_NULL; value->type <= JSON_OBJECT; value->type++)
        if (words[value->type] && take(parser, words[value->type]))
            return true;
    return fail(parser, "expected a value");
}

static bool key_take(Parser *parser, const char **ret)
{
    blanks_skip(parser);
    if (!string_take(parser, ret))
        return false;
    blanks_skip(parser);
    return take(parser, ":") || fail(parser, "expected ':'");
}

/* An array or object that is still open. */
typedef struct Level {
    Json *container;
    const Json **tail;
} Level;

/* Takes the next value, with its key in an object, and links it in. */
static Json *item_take(Parser *parser, Level *level)
{
    if (parser->free_value == parser->values_end) {
        fail(parser, "more than 1048576 values");
        return NULL;
    }

    Json *value = parser->free_value++;
    *value = (Json){ 0 };
    *level->tail = value;
    level->tail = &value->next;

    bool has_key = level->container && level->container->type == JSON_OBJECT;
    return (!has_key || key_take(parser, &value->key)) && value_begin(parser, value) ? value : NULL;
}

static bool closing_take(Parser *parser, const Level *level)
{
    blanks_skip(parser);
    return level->container && take(parser, level->container->type == JSON_OBJECT ? "}" : "]");
}

static bool document_take(Parser *parser, const Json **ret)
{
    Level levels[JSON_DEPTH_MAX + 1] = { { .tail = ret } }, *level = levels;
    for (;;) {
        Json *value = item_take(parser, level);
        if (!value)
            return false;
        if (value->type == JSON_ARRAY || value->type == JSON_OBJECT) {
            if (level == levels + JSON_DEPTH_MAX)
                return fail(parser, "nested more than 32 deep");
            *++level = (Level){ .container = value, .tail = &value->first };
        }

        while (closing_take(parser, level))
            level--;
        if (level == levels)
            return parser->p == parser->end || fail(parser, "text follows the value");
        if (level->container->first && !take(parser, ","))
            return fail(parser, level->container->type == JSON_OBJECT ? "expected ',' or '}'"
                                                                      : "expected ',' or ']'");
    }
}

/* Each value but the first follows one of these, so all memory can be taken before any pointer to it. */
static size_t values_bound(const char *text, size_t length)
{
    size_t n = 1;
    for (size_t i = 0; i < length && n < JSON_VALUES_MAX; i++)
        n += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return n;
}

int json_parse(JsonDocument *document, const char *text, size_t length)
{
    size_t n_values = values_bound(text, length);
    document->root = NULL;
    document->line = document->column = 1;
    document->fault = "out of memory";
    if (ARRAY_RESERVE(document->values, document->values_capacity, n_values) < 0 ||
        ARRAY_RESERVE(document->strings, document->strings_capacity, length + 1) < 0)
        return -ENOMEM;

    Parser parser = {
        .p = text,
        .end = text + length,
        .free_value = document->values,
        .values_end = document->values + n_values,
        .free_text = document->strings,
    };
    const Json *root = NULL;
    if (document_take(&parser, &root)) {
        document->root = root;
        document->fault = NULL;
        return 0;
    }

    document->fault = parser.fault;
    for (const char *p = text; p < parser.p; p++) {
        document->line += *p == '\n';
        document->column = *p == '\n' ? 1 : document->column + 1;
    }
    return -EINVAL;
}

void json_document_done(JsonDocument *document)
{
    free(document->values);
    free(document->strings);
    *document = (JsonDocument){ 0 };
}
