/* Any bytes as an inherited MAKEFLAGS. Whatever it holds, memgov's own pool must be named. */
#include "cmd/run/jobserver/makeflags.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_free_ char *inherited = strndup((const char *)bytes, n);
    _cleanup_(text_done) Text out = { 0 };

    makeflags_write(&out, inherited, &(JobserverAddress){ 4, "/pool", -1, -1 });
    assert(strstr(out.data, " -j4 --jobserver-auth=fifo:/pool"));
    assert(out.length <= n + 64);
    return 0;
}
