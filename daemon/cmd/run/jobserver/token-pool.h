/* The FIFO of a GNU make jobserver. Each byte in it is a token that allows one more job to run. */
#pragma once

#include "base/macro.h"

#define TOKEN_POOL_PATH_SIZE 256

typedef struct TokenPool {
    char path[TOKEN_POOL_PATH_SIZE];
    int fd;                /* memgov's own, non-blocking */
    int read_fd, write_fd; /* for the command to inherit */
} TokenPool;

#define TOKEN_POOL_NONE ((TokenPool){ .fd = -1, .read_fd = -1, .write_fd = -1 })

int token_pool_open(TokenPool *pool);
void token_pool_close(TokenPool *pool);

int token_pool_count(const TokenPool *pool);
/* These return how many tokens they moved. */
int token_pool_put(int fd, int n);
int token_pool_take(int fd, int n);
