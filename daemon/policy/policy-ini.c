/*
 * inih silently splits long lines, joins indented ones, truncates section names, ends a line at a NUL and
 * takes " ;" inside quotes for a comment, and its build options differ between distributions. So inih gets
 * one clean, short line at a time, without the value, which goes to the handler directly.
 */
#include "policy/policy-ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>

#include "policy/shell-quote.h"

#define SECTION_MAX 48 /* inih keeps 49 */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

typedef struct Scanner {
    char *next, *end;
    unsigned line;
    char *value;
    bool header_is_broken, stopped;
    IniHandler *handler;
    void *context;
} Scanner;

static void scanner_emit(Scanner *scanner, IniEntry entry)
{
    entry.line = scanner->line;
    if (!scanner->handler(scanner->context, &entry))
        scanner->stopped = true;
}

char *blanks_strip(char *text)
{
    text += strspn(text, " \t\f");
    size_t n = strlen(text);
    while (n > 0 && strchr(" \t\f", text[n - 1]))
        text[--n] = '\0';
    return text;
}

const char *ini_text_fault(const char *text)
{
    if (strlen(text) > INI_LINE_MAX)
        return "longer than the limit of 8192 bytes";

    while (*text) {
        uint32_t character;
        size_t n = utf8_decode(text, &character);
        if (n == 0)
            return "not valid UTF-8";
        if (character != '\t' && !character_is_printable(character))
            return "holds a control character";
        text += n;
    }
    return NULL;
}

/* A line ends at LF, CRLF or CR. Returns NULL for one with a NUL in it. */
static char *line_take(Scanner *scanner)
{
    char *line = scanner->next, *end = line + strcspn(line, "\r\n");
    scanner->line++;
    if (!*end && end < scanner->end)
        return NULL;

    scanner->next = end + (end[0] == '\r' && end[1] == '\n') + (end < scanner->end);
    *end = '\0';
    return line + (startswith(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

/* Drops the comment, and turns the no-break spaces of text copied from a web page into blanks. */
static char *line_clean(char *line)
{
    char *to = line, previous = ' ';
    /* Each quote may search the rest of the line, so the work stops once the line is surely too long. */
    size_t n_kept = 0;
    for (const char *p = line; *p && n_kept <= INI_LINE_MAX; previous = to[-1]) {
        if ((*p == '#' || *p == ';') && isblank((unsigned char)previous))
            break;
        if (startswith(p, NO_BREAK_SPACE)) {
            *to++ = ' ';
            p += strlen(NO_BREAK_SPACE);
            continue;
        }

        /* The apostrophe in "it's" does not open a quote. */
        bool opens = *p == '"' || (*p == '\'' && !isalnum((unsigned char)previous));
        const char *closing = opens ? quote_end(p) : NULL;
        size_t n = closing ? (size_t)(closing - p) + 1 : 1U + (p[0] == '\\' && p[1]);
        n_kept += isblank((unsigned char)*p) ? 0 : n;
        memmove(to, p, n);
        to += n;
        p += n;
    }
    *to = '\0';
    return blanks_strip(line);
}

static const char *header_prepare(Scanner *scanner, char *line, char *buffer, size_t size)
{
    char *closing = strchr(line, ']');
    if (!closing)
        return "the section's ']' is missing";
    if (closing[1] && closing[1] != '#' && closing[1] != ';')
        return "text follows the section's ']'; give it a line of its own";

    *closing = '\0';
    const char *name = blanks_strip(line + 1);
    if (!*name || strpbrk(name, ";#"))
        return "expected a section's name between '[' and ']'";
    if (strlen(name) > SECTION_MAX || (size_t)snprintf(buffer, size, "[%s]\n", name) >= size)
        return "the section's name is too long";

    /* inih does not report headers, and an empty section can be misspelt too. */
    scanner->header_is_broken = false;
    scanner_emit(scanner, (IniEntry){ .section = name });
    return NULL;
}

static bool ends_in_lone_backslash(const char *line)
{
    size_t length = strlen(line), n = 0;
    while (n < length && line[length - 1 - n] == '\\')
        n++;
    return n % 2 == 1;
}

static const char *assignment_prepare(Scanner *scanner, char *line, char *buffer, size_t size)
{
    size_t n = strcspn(line, "=:;#");
    if (line[n] != '=' && line[n] != ':')
        return "expected 'key = value', '[section]' or a comment";
    if (n == 0)
        return "the key is missing";
    if (ends_in_lone_backslash(line))
        return "a value cannot go on in the next line; join the lines, or quote the backslash";

    line[n] = '\0';
    scanner->value = blanks_strip(line + n + 1);
    const char *key = blanks_strip(line);
    if (strlen(key) > INI_KEY_MAX || (size_t)snprintf(buffer, size, "%s=\n", key) >= size)
        return "the key is too long";
    return NULL;
}

/* The reader callback for inih. Malformed lines are reported here, and passed on as empty lines. */
static char *scanner_read(char *buffer, int size, void *context)
{
    Scanner *scanner = context;
    if (scanner->stopped || scanner->next == scanner->end)
        return NULL;

    char *line = line_take(scanner);
    if (!line) {
        scanner_emit(scanner,
                     (IniEntry){ .fault = "holds a NUL byte; save the file as UTF-8 text, not UTF-16" });
        return NULL;
    }

    line = line_clean(line);
    if (*line == '[')
        scanner->header_is_broken = true;

    const char *fault = ini_text_fault(line);
    if (!fault && startswith(line, BYTE_ORDER_MARK))
        fault = "holds a stray byte order mark";
    if (!fault && *line)
        fault = (*line == '[' ? header_prepare : assignment_prepare)(scanner, line, buffer, (size_t)size);
    if (fault)
        scanner_emit(scanner, (IniEntry){ .fault = fault });
    if (fault || !*line)
        string_copy(buffer, (size_t)size, "\n");
    return buffer;
}

static int scanner_assign(void *context, const char *section, const char *key, _unused_ const char *value)
{
    Scanner *scanner = context;
    if (!scanner->header_is_broken)
        scanner_emit(scanner, (IniEntry){ .section = section, .key = key, .value = scanner->value });
    return true;
}

int ini_scan(char *text, size_t length, IniHandler *handler, void *context)
{
    Scanner scanner = { .handler = handler, .context = context };
    scanner.next = text;
    scanner.end = text + length;

    int r = ini_parse_stream(scanner_read, &scanner, scanner_assign, &scanner);
    if (r > 0) {
        scanner.line = (unsigned)r;
        scanner_emit(&scanner, (IniEntry){ .fault = "cannot be read as INI" });
    }
    return r < 0 ? -ENOMEM : 0;
}
