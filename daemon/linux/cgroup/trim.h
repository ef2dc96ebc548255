/* Returns to the kernel the memory that a library has touched but does not use. */
#pragma once

/* Frees the pages of libcgroup's .bss that hold nothing but zeroes. */
void libcgroup_trim(void);
/* Unmaps the libraries' read-only pages, many of which only the loader needed. They come back on use. */
void libraries_unmap_clean(void);
