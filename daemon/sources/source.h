#pragma once

/* Gives units their own MemoryMax= back, with no daemon running. Logs its own errors. */
int sources_release_units(void);
