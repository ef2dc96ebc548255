#include "cmd/run/jobs/peaks.h"

#include <inttypes.h>

#include "base/list.h"

#define MAGIC "memgov-peaks "
#define HEADER MAGIC "1"
#define PEAK_MAX (GIB(1) << 20)
#define KEY_DIGITS 16

struct Peak {
    Peak *next, *prev;
    uint64_t key;
    Forecast forecast;
};

static void peak_unlink(Peaks *peaks, Peak *peak)
{
    if (peaks->oldest == peak)
        peaks->oldest = peak->prev;
    LIST_REMOVE(peaks->newest, peak);
}

void peaks_done(Peaks *peaks)
{
    LIST_FOREACH(peak, peaks->newest)
        free(peak);
    map_done(&peaks->by_key);
    *peaks = (Peaks){ 0 };
}

Forecast peaks_get(const Peaks *peaks, uint64_t key)
{
    const Peak *peak = map_get(&peaks->by_key, key);
    return peak ? peak->forecast : (Forecast){ 0 };
}

int peaks_put(Peaks *peaks, uint64_t key, Forecast forecast)
{
    Peak *peak = map_get(&peaks->by_key, key);
    if (!peak && peaks->by_key.n >= PEAKS_MAX) {
        peak = peaks->oldest;
        map_remove(&peaks->by_key, peak->key);
    }
    if (peak)
        peak_unlink(peaks, peak);
    else if (!(peak = malloc(sizeof(Peak))))
        return -ENOMEM;

    *peak = (Peak){ .key = key, .forecast = forecast };
    if (map_put(&peaks->by_key, key, peak) < 0) {
        map_remove(&peaks->by_key, key);
        free(peak);
        return -ENOMEM;
    }
    LIST_PREPEND(peaks->newest, peak);
    if (!peaks->oldest)
        peaks->oldest = peak;
    return 0;
}

int peaks_note(Peaks *peaks, uint64_t key, Forecast outcome)
{
    Forecast known = peaks_get(peaks, key);
    outcome.peak = CLAMP(outcome.peak, 1, PEAK_MAX);

    /* One light run, such as a compiler cache hit, says little about the next run. */
    if (outcome.peak < known.peak && outcome.cut_short)
        outcome = known;
    else if (outcome.peak < known.peak)
        outcome.peak = known.peak - (known.peak - outcome.peak) / 4;
    return peaks_put(peaks, key, outcome);
}

int peaks_merge(Peaks *peaks, const Peaks *newer)
{
    int r = 0;
    for (const Peak *peak = newer->oldest; peak && r >= 0; peak = peak->prev)
        r = peaks_put(peaks, peak->key, peak->forecast);
    return r;
}

static int entry_parse(char *line, Peaks *peaks)
{
    char *rest = line;
    const char *key = strsep(&rest, " "), *bytes = strsep(&rest, " ");
    Forecast forecast = { 0 };
    if (!rest || strlen(key) != KEY_DIGITS || strspn(key, "0123456789abcdef") != KEY_DIGITS ||
        count_parse(bytes, &forecast.peak) < 0 || forecast.peak == 0 || forecast.peak > PEAK_MAX ||
        (!streq(rest, "=") && !streq(rest, ">")))
        return -EBADMSG;

    forecast.cut_short = *rest == '>';
    return peaks_put(peaks, strtoull(key, NULL, 16), forecast);
}

/* Returns 1 after the last line. */
static int line_parse(char *line, unsigned number, Peaks *peaks)
{
    if (number == 1)
        return streq(line, HEADER) ? 0 : startswith(line, MAGIC) ? -EPROTONOSUPPORT : -EBADMSG;

    const char *end = startswith(line, "end ");
    uint64_t count;
    if (end)
        return count_parse(end, &count) == 0 && count == number - 2 ? 1 : -EBADMSG;
    return entry_parse(line, peaks);
}

int peaks_parse(const char *text, size_t length, Peaks *peaks, unsigned *ret_line)
{
    int r = 0;
    for (*ret_line = 0; r == 0;) {
        char line[64];
        const char *newline = length > 0 ? memchr(text, '\n', MIN(length, sizeof(line))) : NULL;
        size_t n = newline ? (size_t)(newline - text) : 0;
        ++*ret_line;
        if (!newline || memchr(text, '\0', n)) {
            r = -EBADMSG;
            break;
        }

        memcpy(line, text, n);
        line[n] = '\0';
        text += n + 1;
        length -= n + 1;
        r = line_parse(line, *ret_line, peaks);
    }

    if (r > 0 && length == 0)
        return 0;
    peaks_done(peaks);
    return r > 0 ? -EBADMSG : r;
}

void peaks_write(const Peaks *peaks, Text *out)
{
    text_add(out, HEADER "\n");
    for (const Peak *peak = peaks->oldest; peak; peak = peak->prev)
        text_addf(out, "%016" PRIx64 " %" PRIu64 " %c\n", peak->key, peak->forecast.peak,
                  peak->forecast.cut_short ? '>' : '=');
    text_addf(out, "end %zu\n", peaks->by_key.n);
}
