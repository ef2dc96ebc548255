/* Returns to the kernel the memory that a shared library has touched but does not use. */
#pragma once

/* Frees the pages of a loaded library's .bss that hold nothing but zeroes. */
void library_trim(const char *name);
/* Unmaps the libraries' read-only pages, many of which only the loader needed. They come back on use. */
void libraries_unmap_clean(void);
