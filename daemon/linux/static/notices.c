#include "linux/static/notices.h"

#include <unistd.h>
#include <zstd.h>

#include "linux/file.h"

/* scripts/static/flags.mk makes the file, and tells the assembler where it is. */
__asm__(".pushsection .rodata\n"
        "notices_start: .incbin \"NOTICES.zst\"\n"
        "notices_end:\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern const char notices_start[], notices_end[];

int notices_print(void)
{
    size_t compressed = (uintptr_t)notices_end - (uintptr_t)notices_start;
    size_t size = (size_t)ZSTD_getFrameContentSize(notices_start, compressed);
    _cleanup_free_ char *text = malloc(size);
    if (!text || ZSTD_decompress(text, size, notices_start, compressed) != size)
        return -ENOMEM;
    return fd_write_all(STDOUT_FILENO, text, size);
}
