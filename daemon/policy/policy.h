/* Parses and writes policies and memgov.conf, without I/O. policy/policy-file.h reads the files. */
#pragma once

#include "base/text.h"
#include "core/policy.h"

#define POLICY_NAME_MAX 64
#define PRESET_DEPTH_MAX 8
#define ENVIRONMENT_MAX 128

/* A file in memory. Parsing overwrites the contents. */
typedef struct Document {
    char *path;
    Text contents;
} Document;

void document_done(Document *document);

/* In the order of their names, so that the last one wins. */
typedef struct DropIns {
    Document *documents;
    size_t n;
} DropIns;

typedef enum PolicyUse {
    POLICY_FOR_ANY,
    POLICY_FOR_RUN,    /* [match] is dropped, so nothing may depend on it */
    POLICY_FOR_DAEMON, /* it needs a [match] */
} PolicyUse;

typedef struct PolicyInput {
    const char *name;      /* of the workload */
    Document *document;    /* or NULL */
    char *const *settings; /* SECTION.KEY=VALUE, which override the document */
    PolicyUse use;
    /* Loads a preset, or explains the failure in `cause`. If this is NULL, there are no presets. */
    int (*preset_read)(const char *name, PolicyUse use, Document *ret, Text *cause);
    DropIns drop_ins; /* of the document */
    bool is_preset;   /* the document was found by its name */
} PolicyInput;

/* On failure `error` gains plain text, a line for each fault: "FILE:LINE: CAUSE". */
int policy_parse(const PolicyInput *input, Policy **ret, Text *error);
Policy *policy_free(Policy *policy);
DEFINE_CLEANUP(Policy, policy_free)

int host_config_parse(Document *document, DropIns drop_ins, HostConfig *ret, Text *error);
void host_config_done(HostConfig *config);

/* Appends the line "FILE:LINE: CAUSE". Line 0 stands for the whole file. */
void policy_error_add(Text *error, const char *path, unsigned line, const char *cause);

/*
 * Writes INI that parses back to the same values: only the keys that differ from `base`, or else every key,
 * with its origin as a comment if there are drop-ins.
 */
void policy_write(const Policy *policy, const Policy *base, Text *out);
void host_config_write(const HostConfig *config, Text *out);

/* Adds a member for each section to an open JSON object. Sizes are in bytes, and times in seconds. */
void policy_write_json(const Policy *policy, Text *out);
void host_config_write_json(const HostConfig *config, Text *out);

/* A valid name is safe as one component of a path, and as part of a unit's name. */
bool policy_name_is_valid(const char *name);

/* The length of a file's name without ".ini". */
size_t policy_name_length(const char *file_name);

/* Makes a valid name out of any command. */
void policy_name_from_command(const char *command, char name[static POLICY_NAME_MAX + 1]);

/* Whether the [match] sections of both policies could select the same unit or process. */
bool policy_matches_overlap(const Policy *a, const Policy *b);
