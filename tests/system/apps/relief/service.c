/* Fragments its heap. The test puts the manual's lines in manual.h. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define N_BLOCKS 4000
#define BLOCK_SIZE 30000
#define BALLAST_SIZE 100000000

static char *volatile blocks[N_BLOCKS], *volatile ballast;

static void drop_caches(void)
{
    for (int i = 0; i < N_BLOCKS; i++)
        if (i % 20 != 19) {
            free(blocks[i]);
            blocks[i] = NULL;
        }
}

#if __has_include("manual.h")
#include "manual.h"
#else
#define relief_start drop_caches
#endif

int main(void)
{
    relief_start();
    for (int i = 0; i < N_BLOCKS; i++) {
        char *block = malloc(BLOCK_SIZE);
        if (block)
            blocks[i] = memset(block, 1, BLOCK_SIZE);
    }
    ballast = malloc(BALLAST_SIZE);
    if (ballast)
        memset(ballast, 1, BALLAST_SIZE);
    for (;;)
        pause();
}
