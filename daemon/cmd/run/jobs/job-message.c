#include "cmd/run/jobs/job-message.h"

#define JOB_SIZE_MAX (GIB(1) << 20)

int job_message_parse(const void *packet, size_t length, JobMessage *ret)
{
    if (length != sizeof(JobMessage))
        return -EBADMSG;

    memcpy(ret, packet, length);
    if (ret->version != JOB_PROTOCOL_VERSION)
        return -EPROTONOSUPPORT;
    if (ret->word >= N_JOB_MESSAGE_TYPES || ret->value < 0 || !memchr(ret->name, '\0', sizeof(ret->name)))
        return -EBADMSG;

    ret->size = MIN(ret->size, JOB_SIZE_MAX);
    return 0;
}
