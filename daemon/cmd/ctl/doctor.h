/* memgov doctor: collects findings about the host and the daemon, each with a grade and a fix. */
#pragma once

#include "cmd/ctl/client.h"

typedef enum Grade {
    GRADE_OK,
    GRADE_NOTE, /* memgov works, but a feature is missing */
    GRADE_FAULT,
    N_GRADES,
} Grade;

typedef struct Doctor {
    bool json;
    Text out; /* with --json: inside the array of findings */
    TextLayout layout;
    size_t n_faults;
} Doctor;

/* Adds a finding to the output. `fix` may be NULL. */
void doctor_say(Doctor *doctor, const char *topic, Grade grade, const char *fix, const char *format, ...)
    _printf_(5, 6);

/* Checks the kernel, cgroups, swap and the journal. It changes nothing. */
void doctor_examine_host(Doctor *doctor);
