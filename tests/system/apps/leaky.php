<?php
// Keeps 1 MiB of each request, outside PHP's own heap, as a faulty extension would.
FFI::memset(FFI::cdef()->new('char[1048576]', false, true), 1, 1048576);
// As if it waited for a database. This also means that a signal nearly always arrives during a request.
$pair = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
stream_set_timeout($pair[0], 0, 40000);
fread($pair[0], 1);
echo "ok\n";
