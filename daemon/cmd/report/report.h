/* Writes the report on a recorded run as text, JSON, Markdown or HTML. The comparison may be NULL. */
#pragma once

#include "base/text.h"
#include "cmd/report/comparison.h"
#include "cmd/report/digest.h"

void report_text(Text *out, const Profile *profile, const Comparison *comparison);
void report_json(Text *out, const Profile *profile, const Comparison *comparison);
void report_markdown(Text *out, const Profile *profile, const Comparison *comparison);
void report_html(Text *out, const Profile *profile, const Comparison *comparison);

void digest_text(Text *out, const Digest *digest);
void digest_json(Text *out, const Digest *digest);
void digest_markdown(Text *out, const Digest *digest);
void digest_html(Text *out, const Digest *digest);
