<?php echo substr("hello" . str_repeat("x", 1 << 20), 0, 5);
