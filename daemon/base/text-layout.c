#include "base/text-layout.h"

#include <wchar.h>

/* Text beside a label needs this much room, or it goes under the label instead. */
#define WRAP_MIN 24

void layout_done(TextLayout *layout)
{
    ARRAY_FOREACH(line, layout->lines, layout->n_lines)
        free(line->text);
    free(layout->lines);
    *layout = (TextLayout){ .width = layout->width };
}

/* The length in bytes of the longest prefix that fits in `width` terminal columns. */
static size_t fitting_length(const char *plain, size_t width, size_t *ret_width)
{
    size_t length = 0, taken = 0;
    while (plain[length]) {
        uint32_t character = 0;
        size_t n = utf8_decode(plain + length, &character);
        int columns = wcwidth((wchar_t)character);
        size_t more = columns < 0 ? 1 : (size_t)columns;
        if (more > width - taken)
            break;
        taken += more;
        length += MAX(n, 1);
    }
    *ret_width = taken;
    return length;
}

size_t text_width(const char *plain)
{
    size_t width;
    fitting_length(plain, WIDTH_ANY, &width);
    return width;
}

size_t text_add_fitted(Text *out, const char *plain, size_t width)
{
    size_t taken, length = fitting_length(plain, width, &taken);
    bool cut = plain[length] && width > 0;
    if (cut)
        length = fitting_length(plain, width - 1, &taken);
    text_add_bytes(out, plain, length);
    text_add(out, cut ? "~" : "");
    return taken + cut;
}

void layout_add(TextLayout *layout, Style style, const char *text)
{
    _cleanup_(text_done) Text plain = { 0 }, fitted = { 0 };
    text_add_plain(&plain, text);
    text_add_fitted(&fitted, text_string(&plain), layout->width);

    if (plain.cut || fitted.cut || ARRAY_RESERVE(layout->lines, layout->capacity, layout->n_lines + 1) < 0)
        layout->failed = true;
    else
        layout->lines[layout->n_lines++] = (Line){ style, TAKE_PTR(fitted.data) };
}

/* Where to end a line: at the last space that fits, else inside the word. */
static size_t line_length(const char *plain, size_t width)
{
    size_t taken, length = fitting_length(plain, width, &taken);
    for (size_t at = length; plain[length] && at > 0; at--)
        if (plain[at] == ' ')
            return at;
    return length > 0 ? length : strlen(plain);
}

void layout_wrap(TextLayout *layout, Style style, const char *label, const char *text)
{
    _cleanup_(text_done) Text plain = { 0 }, line = { 0 };
    text_add_plain(&plain, text);

    size_t indent = text_width(label);
    if (indent > 4 && layout->width < indent + WRAP_MIN) {
        if (label[strspn(label, " ")])
            layout_add(layout, style, label);
        label = "";
        indent = 4;
    }

    const char *rest = text_string(&plain);
    do {
        size_t length = line_length(rest, less_by(layout->width, indent) > 0 ? layout->width - indent : 1);
        text_clear(&line);
        text_addf(&line, "%-*s%.*s", (int)indent, label, (int)length, rest);
        layout_add(layout, style, text_string(&line));
        rest += length + (rest[length] == ' ');
        label = "";
    } while (*rest);
    layout->failed |= plain.cut || line.cut;
}

void layout_wrapf(TextLayout *layout, Style style, const char *label, const char *format, ...)
{
    _cleanup_(text_done) Text text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    layout_wrap(layout, style, label, text_string(&text));
    layout->failed |= text.cut;
}

void layout_write(const TextLayout *layout, bool colour, Text *out)
{
    static const char *const codes[N_STYLES] = {
        [STYLE_TITLE] = "1", [STYLE_FAINT] = "2", [STYLE_WARNING] = "33", [STYLE_ALARM] = "1;31"
    };
    ARRAY_FOREACH(line, layout->lines, layout->n_lines)
        if (colour && codes[line->style])
            text_addf(out, "\033[%sm%s\033[0m\n", codes[line->style], line->text);
        else
            text_addf(out, "%s\n", line->text);
    out->cut |= layout->failed;
}
