/* Any bytes as the peak cache. One that is accepted must survive the writer, and one that is not is empty. */
#include "cmd/run/jobs/peaks.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_(peaks_done) Peaks peaks = { 0 }, again = { 0 };
    unsigned line;
    if (peaks_parse((const char *)bytes, n, &peaks, &line) < 0) {
        assert(line > 0 && peaks.by_key.n == 0);
        return 0;
    }

    _cleanup_(text_done) Text first = { 0 }, second = { 0 };
    peaks_write(&peaks, &first);
    int r = peaks_parse(first.data, first.length, &again, &line);
    peaks_write(&again, &second);
    assert(r == 0 && streq(first.data, second.data));
    return 0;
}
