/*
 * The protocol by which `memgov job` (left) asks `memgov run` (right) for memory. One message per packet:
 *
 *     ASK ->        <- GO          there is room; or DONE, if the batch has failed
 *     STARTED ->    <- PLACED      the child is a worker, and may exec
 *     ENDED ->      <- DONE; or AGAIN, and then as after ASK
 */
#pragma once

#include "core/types.h"

/* Holds the name of the abstract socket. It is empty inside a job, so nested jobs do not ask again. */
#define JOB_SOCKET_VARIABLE "MEMGOV_JOB_SOCKET"
#define JOB_PROTOCOL_VERSION 1

typedef enum JobMessageType {
    JOB_ASK,
    JOB_GO,
    JOB_STARTED,
    JOB_PLACED,
    JOB_ENDED,
    JOB_DONE,
    JOB_AGAIN,
    N_JOB_MESSAGE_TYPES,
} JobMessageType;

/* The layout is the same for 32-bit and 64-bit programs. */
typedef struct JobMessage {
    uint32_t version;
    uint32_t word;
    uint64_t key;  /* ASK: identifies the job in the cache of peaks */
    uint64_t size; /* ASK: the expected peak that the user gave, or 0 */
    uint32_t retry;
    int32_t value; /* ENDED: the job's exit status */
    char name[WORKER_NAME_SIZE];
} JobMessage;

/* Returns -EBADMSG, or -EPROTONOSUPPORT for another version. */
int job_message_parse(const void *packet, size_t length, JobMessage *ret);
