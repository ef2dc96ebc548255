/* Giving back memory that a library has touched but does not use. */
#pragma once

/* Frees those pages of a loaded library's zero-initialised data that still hold nothing but zeroes. */
void library_trim(const char *name);
