<?php
// Keeps 1 MiB of each request, outside PHP's own heap, as a faulty extension would.
FFI::memset(FFI::new('char[1048576]', false, true), 1, 1048576);
usleep(40000);
echo "ok\n";
