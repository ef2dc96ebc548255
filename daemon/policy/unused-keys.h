/* Keys that are valid, but do nothing beside the policy's other keys, or in the daemon. */
#pragma once

#include "policy/policy.h"

typedef struct UnusedKey {
    const char *key; /* SECTION.KEY, or a whole section */
    const char *why; /* follows "KEY has no effect, " */
    const char *fix;
    bool (*applies)(const Policy *policy, PolicyUse use);
} UnusedKey;

/* Bit N of Policy.unused_keys stands for row N. */
extern const UnusedKey unused_keys[];
extern const size_t n_unused_keys;

static inline bool policy_leaves_unused(const Policy *policy, const UnusedKey *row)
{
    return policy->unused_keys >> (row - unused_keys) & 1;
}
