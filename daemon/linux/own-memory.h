/* memgov's own pages. */
#pragma once

/* Keeps a thrashing host from paging this process out. Only pages that it uses are locked. */
void own_memory_lock(void);

/* Gives the free parts of the heap and the stack back to the host. Only the main thread may call it. */
void own_memory_trim(void);
