/* Writes suggested limits as a policy file whose comments give the reasons, or as JSON. */
#pragma once

#include "base/text.h"
#include "cmd/report/suggest/suggestion.h"
#include "core/policy.h"

/* `base` is the policy to start from: the defaults, or those of its preset. */
void suggestion_write_policy(Text *out, const Suggestion *suggestion, const Profile *profile,
                             const Policy *base);
void suggestion_write_json(Text *out, const Suggestion *suggestion, const Profile *profile,
                           const Policy *base);
