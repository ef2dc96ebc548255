/* Finds and reads the files of policies, presets and memgov.conf. */
#pragma once

#include "policy/policy.h"

#define POLICY_DIRECTORY "/etc/memgov/policies.d"
#define HOST_CONFIG_FILE "/etc/memgov/memgov.conf"
#define POLICY_FILE_MAX MIB(1)
#define POLICIES_MAX 256

typedef struct PolicySource {
    const char *policy;    /* a file, a preset's name, or NULL for the defaults */
    const char *name;      /* of the workload if `policy` is NULL; may be any command's path */
    char *const *settings; /* SECTION.KEY=VALUE, applied last */
    bool for_daemon;       /* the policy needs a [match], and must be writable by root only */
    bool for_run;          /* the policy's [match] is dropped, and no key may depend on it */
} PolicySource;

/* On failure `error` holds plain text, a line for each fault: "FILE:LINE: CAUSE". */
int policy_load(const PolicySource *source, Policy **ret, Text *error);

/* Lists the daemon's policy files, sorted by name, even past POLICIES_MAX. A missing directory is empty. */
int policy_files_list(char ***ret);

/* The file or its drop-ins are enough. */
bool host_config_exists(const char *path);
int host_config_read(const char *path, bool for_daemon, HostConfig *ret, Text *error);

/* Reads memgov.conf with the daemon's ownership checks. A missing file gives the defaults. */
int host_config_load(const char *path, HostConfig *ret, Text *error);

#define METRICS_SKIPPED "metrics.file does not end in .prom, so node_exporter skips it"
#define METRICS_SKIPPED_FIX "rename it, unless another program reads it"
bool host_config_metrics_skipped(const HostConfig *config);

#define EVENTS_FILE_DEFAULT "/var/log/memgov/events.jsonl"
/* The daemon's file of events, or NULL. Under systemd it keeps one only if events.file is set. */
const char *host_config_events_file(const HostConfig *config);
