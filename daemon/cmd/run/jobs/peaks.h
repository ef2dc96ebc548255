/*
 * The peaks of jobs in earlier runs. As text, with the longest unused first:
 *
 *     memgov-peaks 1
 *     9c2f0e6b1d7a4453 125829120 =       a hash of directory and command; bytes; '>' if it was cut short
 *     end 1
 */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "core/jobs/batch.h"

#define PEAKS_MAX 16384
#define PEAKS_FILE_MAX (64 + PEAKS_MAX * 40)

typedef struct Peak Peak;

/* A zeroed one is empty. */
typedef struct Peaks {
    Map by_key;
    Peak *newest, *oldest;
} Peaks;

void peaks_done(Peaks *peaks);
Forecast peaks_get(const Peaks *peaks, uint64_t key);
/* The longest unused gives way when there are PEAKS_MAX. */
int peaks_put(Peaks *peaks, uint64_t key, Forecast forecast);
/* The same, but weighs how a job went against what is known of it. */
int peaks_note(Peaks *peaks, uint64_t key, Forecast outcome);
/* Replaces what `peaks` knows of each job that `newer` knows. */
int peaks_merge(Peaks *peaks, const Peaks *newer);

/* Returns -EPROTONOSUPPORT for another version, or -EBADMSG and the line; `peaks` is then left empty. */
int peaks_parse(const char *text, size_t length, Peaks *peaks, unsigned *ret_line);
void peaks_write(const Peaks *peaks, Text *out);
