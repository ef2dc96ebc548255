/* Finding and reading policies, presets and memgov.conf. */
#pragma once

#include "base/text.h"
#include "core/policy.h"

#define POLICY_DIRECTORY "/etc/memgov/policies.d"
#define HOST_CONFIG_FILE "/etc/memgov/memgov.conf"

typedef struct PolicySource {
    const char *policy;    /* a file, a preset's name, or NULL for the defaults */
    const char *name;      /* of the workload, when there is no policy to name it */
    char *const *settings; /* SECTION.KEY=VALUE, applied last */
    bool for_daemon;       /* it needs a [match], and only root may be able to write it */
} PolicySource;

/* On failure `error` holds plain text, a line for each fault: "FILE:LINE: CAUSE". */
int policy_load(const PolicySource *source, Policy **ret, Text *error);
Policy *policy_free(Policy *policy);
DEFINE_CLEANUP(Policy, policy_free)

/* The paths of the daemon's policies, by name. A missing directory holds none. */
int policy_files_list(char ***ret);

/* A missing file gives the defaults. */
int host_config_load(const char *path, HostConfig *ret, Text *error);
void host_config_done(HostConfig *config);
