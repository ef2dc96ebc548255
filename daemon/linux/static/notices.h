#pragma once

/* Prints the licences of the libraries in the static program, which carries them wherever it is copied. */
int notices_print(void);
