/* Fragments its heap, and prints a line for each turn of its loop. The test puts the manual's lines in
 * manual.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-event.h>

#define N_BLOCKS 4000
#define BLOCK_SIZE 30000

/* Debian 12's header lacks it. */
int sd_event_add_memory_pressure(sd_event *event, sd_event_source **ret, sd_event_handler_t handler,
                                 void *userdata);

static char *volatile blocks[N_BLOCKS];

int main(void)
{
    sd_event *event;
    if (sd_event_default(&event) < 0)
        return 1;
#if __has_include("manual.h")
#include "manual.h"
#endif

    for (int i = 0; i < N_BLOCKS; i++) {
        char *block = malloc(BLOCK_SIZE);
        if (block)
            blocks[i] = memset(block, 1, BLOCK_SIZE);
    }
    for (int i = 0; i < N_BLOCKS; i++)
        if (i % 20 != 19)
            free(blocks[i]);

    while (sd_event_run(event, UINT64_MAX) >= 0) {
        puts("turn");
        fflush(stdout);
    }
    return 1;
}
