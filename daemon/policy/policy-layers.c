/* Settles what a key holds when several layers set it, and remembers which lines that came from. */
#include "base/strv.h"
#include "policy/policy-draft.h"
#include "policy/shell-quote.h"

bool draft_reads_drop_in(const Draft *draft)
{
    return draft->at.layer != LAYER_SETTINGS && draft->at.layer <= draft->n_drop_ins;
}

bool draft_overrules(const Draft *draft, Origin earlier)
{
    return earlier.line == 0 || draft->at.layer <= earlier.layer;
}

bool key_is_list(const PolicyKey *key)
{
    return key->type == &key_units || key->type == &key_containers || key->type == &key_names ||
           key->type == &key_globs;
}

void draft_note_origin(Draft *draft, const char *section, const char *name, bool replaces)
{
    if (draft->n_drop_ins == 0)
        return;

    _cleanup_(text_done) Text note = { 0 };
    text_addf(&note, "%s.%s=", section, name);
    char **kept = draft->origin_notes;
    STRV_FOREACH(old, draft->origin_notes)
        if (replaces && !note.cut && startswith(*old, note.data))
            free(*old);
        else
            *kept++ = *old;
    if (kept)
        *kept = NULL;

    draft_place(draft, draft->at, &note);
    draft_fail(draft, draft->at, note.cut ? -ENOMEM : strv_add(&draft->origin_notes, note.data), "");
}

void draft_list_extend(Draft *draft, char ***list, char *const *items)
{
    STRV_FOREACH(item, items)
        if (!strv_contains(*list, *item))
            draft_fail(draft, draft->at, strv_add(list, *item), "");
}

void draft_take(Draft *draft, const PolicyKey *key, void *parsed)
{
    size_t index = (size_t)(key - draft->schema->keys);
    void *field = key_field(key, draft->object);
    bool overrules = draft_overrules(draft, draft->origins[index]);
    bool adds = key_is_list(key) && draft_reads_drop_in(draft) && *(char ***)parsed;

    if (overrules && !adds) {
        if (key->type->done)
            key->type->done(field);
        memcpy(field, parsed, key->type->size);
        draft->adds_to_preset[index] = false;
        draft->origins[index] = draft->at;
        draft_note_origin(draft, key->section, key->name, true);
        return;
    }

    if (overrules || draft->adds_to_preset[index]) {
        draft_list_extend(draft, field, *(char ***)parsed);
        draft_note_origin(draft, key->section, key->name, false);
        draft->adds_to_preset[index] =
            overrules && (draft->adds_to_preset[index] || draft->origins[index].line == 0);
    }
    if (overrules)
        draft->origins[index] = draft->at;
    if (strv_length(key_is_list(key) ? *(char ***)field : NULL) > WORDS_MAX)
        draft_fault(draft, draft->at, "%s.%s has more than %d items in all", key->section, key->name,
                    WORDS_MAX);
    if (key->type->done)
        key->type->done(parsed);
}
