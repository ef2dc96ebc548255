/* Splits an INI file into sections, keys and values with inih, and reports malformed lines. */
#pragma once

#include "base/text.h"

#define INI_LINE_MAX 8192 /* bytes, without indentation and comment */
#define INI_KEY_MAX 128

typedef struct IniEntry {
    unsigned line;
    const char *fault;   /* why the line is malformed, or NULL; if set, the fields below are not */
    const char *section; /* "" before the first header */
    const char *key;     /* NULL for the header itself */
    char *value;         /* with its quotes, without its comment; the handler may change it */
} IniEntry;

/* Returns false to stop. */
typedef bool IniHandler(void *context, const IniEntry *entry);

/* `text` is `length` bytes plus a NUL, and is overwritten. Keys under a malformed header are skipped. */
int ini_scan(char *text, size_t length, IniHandler *handler, void *context);

/* Returns why this text is not allowed in a line of an INI file, or NULL if it is. */
const char *ini_text_fault(const char *text);

/* Trims blanks in place. */
char *blanks_strip(char *text);
