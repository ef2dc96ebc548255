/* Fits lines and tables to the width of a terminal. Control characters in the input are escaped. */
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
    char *text; /* no wider than the layout */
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

/* The width in terminal columns, according to the locale. */
size_t text_width(const char *plain);
/* Adds as much as fits, with "~" to show a cut. Returns the width that it took. */
size_t text_add_fitted(Text *out, const char *plain, size_t width);

#define COLUMNS_MAX 12

typedef struct TableColumn {
    const char *title;
    bool right;       /* align to the right */
    unsigned rank;    /* if room is short, the highest rank is dropped first; 0 is never dropped */
    size_t min_width; /* the minimum width; 0 if the column must not be cut */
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
