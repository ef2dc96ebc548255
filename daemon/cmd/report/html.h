/* Escapes untrusted text for HTML. */
#pragma once

#include "base/text.h"

/* Escapes as text_add_plain() does, and then for use in an element or a quoted attribute. */
void html_add_text(Text *out, const char *string);
