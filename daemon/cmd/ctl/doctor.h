/* What `memgov doctor` finds. */
#pragma once

#include "cmd/ctl/client.h"

typedef enum Grade {
    GRADE_OK,
    GRADE_NOTE, /* it works, with less than it could have */
    GRADE_FAULT,
    N_GRADES,
} Grade;

typedef struct Doctor {
    bool json;
    Text out; /* with --json: inside the array of findings */
    TextLayout layout;
    size_t n_faults;
} Doctor;

/* `fix` may be NULL. */
void doctor_say(Doctor *doctor, const char *topic, Grade grade, const char *fix, const char *format, ...)
    _printf_(5, 6);

/* doctor-host.c: it changes nothing. */
void doctor_examine_host(Doctor *doctor);
