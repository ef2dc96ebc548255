/*
 * What `memgov job` and `memgov run` say to each other, one message a packet:
 *
 *     ASK ->        <- GO          there is room; or DONE, if the batch has failed
 *     STARTED ->    <- PLACED      the child is a worker, and may exec
 *     ENDED ->      <- DONE; or AGAIN, and then as after ASK
 */
#pragma once

#include "core/types.h"

/* Names an abstract socket. It is empty inside a job, which has been admitted already. */
#define JOB_SOCKET_VARIABLE "MEMGOV_JOB_SOCKET"
#define JOB_PROTOCOL_VERSION 1

typedef enum JobWord {
    JOB_ASK,
    JOB_GO,
    JOB_STARTED,
    JOB_PLACED,
    JOB_ENDED,
    JOB_DONE,
    JOB_AGAIN,
    N_JOB_WORDS,
} JobWord;

/* Laid out alike on 32 and 64 bits. */
typedef struct JobMessage {
    uint32_t version;
    uint32_t word;
    uint64_t key;  /* ASK: under which its peak is remembered */
    uint64_t size; /* ASK: its peak, as the user gave it; or 0 */
    uint32_t retry;
    int32_t value; /* ENDED: its exit status */
    char name[WORKER_NAME_SIZE];
} JobMessage;

/* Returns -EBADMSG, or -EPROTONOSUPPORT for another version. */
int job_message_parse(const void *packet, size_t length, JobMessage *ret);
