/* Writes events to the journal, to standard error, and to the file that --events names. */
#pragma once

#include "events/event.h"
#include "linux/nonblock-writer.h"

typedef enum Verbosity {
    VERBOSITY_NORMAL,  /* all but routine events */
    VERBOSITY_QUIET,   /* warnings and worse */
    VERBOSITY_VERBOSE, /* everything */
} Verbosity;

typedef struct Output {
    NonblockWriter journal, errors, events;
    Verbosity verbosity;    /* of standard error */
    bool errors_in_journal; /* standard error goes to the journal too, so one copy is enough */
} Output;

void output_open(Output *output, sd_event *event);
int output_open_events(Output *output, sd_event *event, const char *path);
void output_close(Output *output);

void output_write(Output *output, const Event *event);
