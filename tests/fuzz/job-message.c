/* Any bytes as a packet from `memgov job`. */
#include "cmd/run/jobs/job-message.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    JobMessage message;
    if (job_message_parse(bytes, n, &message) == 0)
        assert(message.word < N_JOB_MESSAGE_TYPES && message.value >= 0 &&
               strlen(message.name) < sizeof(message.name));
    return 0;
}
