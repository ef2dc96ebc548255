/*
 * An LRU cache of the peak memory of jobs in earlier runs. Its text format, least recently used first:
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

/* A zeroed Peaks is empty. */
typedef struct Peaks {
    Map by_key;
    Peak *newest, *oldest;
} Peaks;

void peaks_done(Peaks *peaks);
Forecast peaks_get(const Peaks *peaks, uint64_t key);
/* Evicts the least recently used entry when there are PEAKS_MAX. */
int peaks_put(Peaks *peaks, uint64_t key, Forecast forecast);
/* Like peaks_put(), but a peak below the stored one lowers that only a quarter of the way. */
int peaks_note(Peaks *peaks, uint64_t key, Forecast outcome);
/* Copies every entry of `newer` into `peaks`, replacing any with the same key. */
int peaks_merge(Peaks *peaks, const Peaks *newer);

/* Returns -EPROTONOSUPPORT for another version, or -EBADMSG and the line; `peaks` is then left empty. */
int peaks_parse(const char *text, size_t length, Peaks *peaks, unsigned *ret_line);
void peaks_write(const Peaks *peaks, Text *out);
