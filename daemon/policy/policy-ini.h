/* INI files as people type them, on inih. */
#pragma once

#include "base/text.h"

#define INI_LINE_MAX 8192 /* bytes, without indentation and comment */
#define INI_KEY_MAX 128

typedef struct IniEntry {
    unsigned line;
    const char *fault;   /* the line makes no sense; the fields below are unset */
    const char *section; /* "" before the first header */
    const char *key;     /* NULL for the header itself */
    char *value;         /* with its quotes, without its comment; the handler may change it */
} IniEntry;

/* Returns false to stop. */
typedef bool IniHandler(void *context, const IniEntry *entry);

/* Takes `length` bytes and a terminator, and overwrites them. Keys under a broken header are skipped. */
int ini_scan(char *text, size_t length, IniHandler *handler, void *context);

/* Why a file could not hold this text, or NULL. */
const char *ini_text_fault(const char *text);

/* Trims blanks in place. */
char *blanks_strip(char *text);
