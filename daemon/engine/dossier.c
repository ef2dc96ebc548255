#include "engine/dossier.h"

void history_update(SmapsHistory *history, const Mappings *mappings)
{
    Text text = TEXT_FIXED(sizeof(history->finding));
    text_addf(&text, "what grew in %s: ", format_time(history->scan_usec - history->first_usec).text);
    if (history->first_usec == 0 || mappings_describe(&history->first, mappings, &text) == 0) {
        text_clear(&text);
        text_add(&text, "it holds: ");
        if (mappings_describe(NULL, mappings, &text) == 0)
            return;
    }
    string_copy(history->finding, sizeof(history->finding), text_string(&text));

    if (history->first_usec == 0) {
        history->first = *mappings;
        history->first_usec = history->scan_usec;
    }
}
