/* Finding and reading policies, presets and memgov.conf. */
#pragma once

#include "policy/policy.h"

#define POLICY_DIRECTORY "/etc/memgov/policies.d"
#define HOST_CONFIG_FILE "/etc/memgov/memgov.conf"
#define POLICY_FILE_MAX MIB(1)
#define POLICIES_MAX 256

typedef struct PolicySource {
    const char *policy;    /* a file, a preset's name, or NULL for the defaults */
    const char *name;      /* of the workload, when there is no policy to name it; any command will do */
    char *const *settings; /* SECTION.KEY=VALUE, applied last */
    bool for_daemon;       /* it needs a [match], and only root may be able to write it */
    bool for_run;          /* its [match] is dropped, and nothing may depend on one */
} PolicySource;

/* On failure `error` holds plain text, a line for each fault: "FILE:LINE: CAUSE". */
int policy_load(const PolicySource *source, Policy **ret, Text *error);

/* The paths of the daemon's policies, by name. A missing directory holds none. -E2BIG past POLICIES_MAX. */
int policy_files_list(char ***ret);

int host_config_read(const char *path, bool for_daemon, HostConfig *ret, Text *error);

/* As the daemon reads it. A missing file gives the defaults. */
int host_config_load(const char *path, HostConfig *ret, Text *error);
