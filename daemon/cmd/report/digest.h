/* The histories of all of a host's workloads, worst first. */
#pragma once

#include "base/text.h"
#include "cmd/report/recording/profile.h"

typedef struct Digest {
    Profile *const *profiles;
    size_t n;
} Digest;

/* Sorts the array, which it borrows. */
Digest digest_make(Profile **profiles, size_t n);
void describe_digest(Text *out, const Digest *digest);
