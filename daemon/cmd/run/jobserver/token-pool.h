/* The fifo behind a jobserver. Each byte in it is leave to run one more job. */
#pragma once

#include "base/macro.h"

#define TOKEN_POOL_PATH_SIZE 256

typedef struct TokenPool {
    char path[TOKEN_POOL_PATH_SIZE];
    int fd;                /* memgov's own, which does not block */
    int read_fd, write_fd; /* for the command to inherit */
} TokenPool;

#define TOKEN_POOL_NONE ((TokenPool){ .fd = -1, .read_fd = -1, .write_fd = -1 })

int token_pool_open(TokenPool *pool);
void token_pool_close(TokenPool *pool);

int token_pool_count(const TokenPool *pool);
/* These return how many tokens they moved. */
int token_pool_put(int fd, int n);
int token_pool_take(int fd, int n);
