/*
 * The state of a policy or memgov.conf while it is parsed. Layers are numbered in order of precedence: --set
 * options, the drop-ins from the last to the first, the file, its preset, that preset's preset. A key holds
 * the value of the strongest layer, and the others are only checked. But a drop-in adds to a list.
 */
#pragma once

#include "policy/keys/policy-keys.h"
#include "policy/policy.h"

#define CAUSE_SIZE 1024
#define LAYER_SETTINGS 0

typedef struct Origin {
    unsigned layer;
    unsigned line; /* or the index of the --set option, from 1; 0 for a default */
} Origin;

typedef struct Draft {
    const Schema *schema;
    void *object;
    char ***environment;
    Origin origins[KEYS_MAX];
    Origin variable_origins[ENVIRONMENT_MAX];
    bool adds_to_preset[KEYS_MAX]; /* only drop-ins have added to this list so far */
    char **origin_notes;           /* for Policy.origins */
    bool has_own_variables;        /* some do not come from a preset */

    char *const *settings;
    char **paths; /* the file of each layer, from layer 1 on */
    unsigned n_drop_ins, first_preset_layer;
    char *preset; /* the next one to read */
    Origin preset_origin;

    /* The state of the layer that is being read. */
    Origin at;
    bool skips_section;
    unsigned key_lines[KEYS_MAX];
    char **variables;
    unsigned variable_lines[ENVIRONMENT_MAX];

    Text *error;
    unsigned n_faults;
    int result;
    bool gave_up;
} Draft;

void draft_done(Draft *draft);
void draft_read_settings(Draft *draft, char *const *settings);
/* Reads a file and its drop-ins, or a preset, which has none. */
void draft_read_document(Draft *draft, Document *document, DropIns drop_ins);

void draft_fault(Draft *draft, Origin origin, const char *format, ...) _printf_(3, 4);
/* If `result` is negative, records a fault: "out of memory" for -ENOMEM, else `cause`. */
void draft_fail(Draft *draft, Origin origin, int result, const char *cause);
/* Adds "FILE:LINE" or "--set KEY=VALUE". */
void draft_place(const Draft *draft, Origin origin, Text *out);

/* policy-layers.c: stores a parsed value if its layer is strong enough, and frees it otherwise. */
void draft_take(Draft *draft, const PolicyKey *key, void *parsed);
/* Whether the line that is being read takes precedence over one that was read earlier. */
bool draft_overrules(const Draft *draft, Origin earlier);
bool draft_reads_drop_in(const Draft *draft);
bool key_is_list(const PolicyKey *key);
void draft_list_extend(Draft *draft, char ***list, char *const *items);
void draft_note_origin(Draft *draft, const char *section, const char *name, bool replaces);

/* Fills in the defaults that depend on other keys, and finds contradictions. */
void policy_draft_finish(Draft *draft, PolicyUse use);
/* Sets Policy.unused_keys. */
void unused_keys_find(Draft *draft, PolicyUse use);
