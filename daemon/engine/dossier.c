#include "engine/dossier.h"

void dossier_update(Dossier *dossier, const Mappings *mappings)
{
    Text text = TEXT_FIXED(sizeof(dossier->finding));
    text_addf(&text, "what grew in %s: ", time_figure(dossier->look_usec - dossier->first_usec).text);
    if (dossier->first_usec == 0 || mappings_describe(&dossier->first, mappings, &text) == 0) {
        text_clear(&text);
        text_add(&text, "it holds: ");
        if (mappings_describe(NULL, mappings, &text) == 0)
            return;
    }
    string_copy(dossier->finding, sizeof(dossier->finding), text_string(&text));

    if (dossier->first_usec == 0) {
        dossier->first = *mappings;
        dossier->first_usec = dossier->look_usec;
    }
}
