#include "cmd/report/html.h"

void html_add_text(Text *out, const char *string)
{
    _cleanup_(text_done) Text plain = { 0 };

    text_add_plain(&plain, string);
    for (const char *c = text_string(&plain); *c; c++)
        if (strchr("<>&\"'", *c))
            text_addf(out, "&#%d;", *c);
        else
            text_add_bytes(out, c, 1);
    out->cut = out->cut || plain.cut;
}
