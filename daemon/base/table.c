/* Lays out a table, and drops or narrows columns until it fits the terminal. */
#include "base/text-layout.h"

#define GAP 2

void table_done(Table *table)
{
    ARRAY_FOREACH(row, table->rows, table->n_rows)
        ARRAY_FOREACH(cell, row->cells, table->n_columns)
            free(*cell);
    free(table->rows);
    table->rows = NULL;
    table->n_rows = table->capacity = 0;
}

void table_add(Table *table, Style style, const char *const *cells)
{
    if (ARRAY_RESERVE(table->rows, table->capacity, table->n_rows + 1) < 0) {
        table->failed = true;
        return;
    }

    Row *row = &table->rows[table->n_rows++];
    *row = (Row){ .style = style };
    for (size_t i = 0; i < table->n_columns; i++) {
        Text plain = { 0 };
        text_add_plain(&plain, cells[i] ? cells[i] : "");
        row->cells[i] = plain.data;
        table->failed |= plain.cut;
    }
}

/* A column of width 0 is left out. */
static void widths_measure(const Table *table, size_t *widths)
{
    ARRAY_FOREACH(row, table->rows, table->n_rows)
        for (size_t i = 0; i < table->n_columns; i++) {
            if (!row->cells[i])
                continue;
            size_t cell = text_width(row->cells[i]), title = strlen(table->columns[i].title);
            widths[i] = MAX(widths[i], MAX(cell, title));
        }
}

/* The table's width; with `cut`, as if every column were cut to its minimum. */
static size_t widths_sum(const Table *table, const size_t *widths, bool cut)
{
    size_t sum = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        size_t min = cut && table->columns[i].min_width > 0 ? table->columns[i].min_width : WIDTH_ANY;
        if (widths[i] > 0)
            sum += (sum > 0 ? GAP : 0) + MIN(widths[i], min);
    }
    return sum + strlen(table->indent);
}

static bool column_drop(const Table *table, size_t *widths)
{
    size_t *chosen = NULL;
    unsigned rank = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        if (widths[i] > 0 && table->columns[i].rank > rank) {
            chosen = &widths[i];
            rank = table->columns[i].rank;
        }
    }
    if (chosen)
        *chosen = 0;
    return chosen;
}

static bool column_narrow(const Table *table, size_t *widths)
{
    size_t *widest = NULL;
    for (size_t i = 0; i < table->n_columns; i++) {
        size_t min = table->columns[i].min_width;
        if (min > 0 && widths[i] > min && (!widest || widths[i] > *widest))
            widest = &widths[i];
    }
    if (widest)
        --*widest;
    return widest;
}

static void row_show(const Table *table, const size_t *widths, Style style, const char *const *cells,
                     TextLayout *layout)
{
    _cleanup_(text_done) Text line = { 0 };
    size_t padding = 0; /* spaces, which are written only if something follows */
    text_add(&line, table->indent);

    for (size_t i = 0; i < table->n_columns; i++) {
        if (widths[i] == 0)
            continue;
        const char *cell = cells[i] ? cells[i] : "";
        size_t width = text_width(cell);
        size_t before = table->columns[i].right ? widths[i] - MIN(width, widths[i]) : 0;
        padding += before;
        if (*cell) {
            text_addf(&line, "%*s", (int)padding, "");
            padding = 0;
        }
        padding += widths[i] - before - text_add_fitted(&line, cell, widths[i]) + GAP;
    }
    layout_add(layout, style, text_string(&line));
}

void table_show(const Table *table, TextLayout *layout)
{
    size_t widths[COLUMNS_MAX] = { 0 };
    widths_measure(table, widths);
    while (widths_sum(table, widths, true) > layout->width && column_drop(table, widths))
        continue;
    while (widths_sum(table, widths, false) > layout->width && column_narrow(table, widths))
        continue;

    const char *titles[COLUMNS_MAX] = { 0 };
    for (size_t i = 0; i < table->n_columns; i++)
        titles[i] = table->columns[i].title;
    row_show(table, widths, STYLE_FAINT, titles, layout);
    ARRAY_FOREACH(row, table->rows, table->n_rows)
        row_show(table, widths, row->style, (const char *const *)row->cells, layout);
    layout->failed |= table->failed;
}
