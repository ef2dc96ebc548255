/* Other people's text in a web page. */
#pragma once

#include "base/text.h"

/* Adds it as text_add_plain() would show it, fit for an element or a quoted attribute. */
void html_add_text(Text *out, const char *string);
