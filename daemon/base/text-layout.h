/* Lines and tables for a terminal of some width. All that goes in comes out as plain text. */
#pragma once

#include "base/text.h"

#define WIDTH_ANY SIZE_MAX

typedef enum Style {
    STYLE_PLAIN,
    STYLE_TITLE,
    STYLE_FAINT,
    STYLE_WARNING,
    STYLE_ALARM,
    N_STYLES,
} Style;

typedef struct Line {
    Style style;
    char *text; /* no wider than the page */
} Line;

/* Set the width; the rest starts zeroed. */
typedef struct TextLayout {
    size_t width;
    Line *lines;
    size_t n_lines, capacity;
    bool failed; /* memory ran out */
} TextLayout;

void layout_done(TextLayout *layout);

/* Adds one line, cut to fit. */
void layout_add(TextLayout *layout, Style style, const char *text);
/* Adds the label, and the text wrapped beside it. */
void layout_wrap(TextLayout *layout, Style style, const char *label, const char *text);
void layout_wrapf(TextLayout *layout, Style style, const char *label, const char *format, ...) _printf_(4, 5);
void layout_write(const TextLayout *layout, bool colour, Text *out);

/* In a terminal's columns, by the locale. */
size_t text_width(const char *plain);
/* Adds as much as fits, with "~" to show a cut. Returns the width that it took. */
size_t text_add_fitted(Text *out, const char *plain, size_t width);

/* table.c */

#define COLUMNS_MAX 12

typedef struct TableColumn {
    const char *title;
    bool right;    /* aligned */
    unsigned rank; /* on a narrow page the highest goes first; 0 stays */
    size_t least;  /* the width that it can be cut to; 0 if it cannot */
} TableColumn;

typedef struct Row {
    Style style;
    char *cells[COLUMNS_MAX];
} Row;

typedef struct Table {
    const TableColumn *columns;
    size_t n_columns;
    const char *indent;
    Row *rows;
    size_t n_rows, capacity;
    bool failed;
} Table;

void table_done(Table *table);
/* Takes a cell for each column. A column with nothing but NULL is left out. */
void table_add(Table *table, Style style, const char *const *cells);
/* Adds the titles, and then one line for each row. */
void table_show(const Table *table, TextLayout *layout);
