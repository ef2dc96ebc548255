/* Only pthread_cancel(), pthread_exit() and backtrace() unwind the stack, and memgov calls none of them. */
SECTIONS {
    /DISCARD/ : { *(.eh_frame .gcc_except_table .gcc_except_table.* .note.dlopen .comment) }
} INSERT AFTER .text;
