<?php
// Grows by 48 MiB outside PHP's own heap, sleeps, and answers "ok" if the sleep took its whole time.
FFI::memset(FFI::cdef()->new('char[50331648]', false, true), 1, 50331648);
echo sleep(6) === 0 ? "ok\n" : "cut short\n";
