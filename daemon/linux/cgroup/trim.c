#include "linux/cgroup/trim.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macro.h"

static bool page_is_blank(const char *page, size_t size)
{
    return page[0] == 0 && memcmp(page, page + 1, size - 1) == 0;
}

/* A freed page reads as zeroes again, so nothing changes for the library. */
static void range_trim(char *start, const char *end)
{
    size_t size = (size_t)getpagesize();
    start += -(uintptr_t)start % size;

    while (start + size <= end) {
        size_t length = 0;
        while (start + length + size <= end && page_is_blank(start + length, size))
            length += size;
        if (length > 0 && munlock(start, length) == 0)
            madvise(start, length, MADV_DONTNEED);
        start += length + size;
    }
}

#ifdef MEMGOV_STATIC
/* scripts/static/isolate gives libcgroup's .bss a section of its own, whose ends the linker marks. */
extern char __start_libcgroup_bss[], __stop_libcgroup_bss[];

void libcgroup_trim(void)
{
    range_trim(__start_libcgroup_bss, __stop_libcgroup_bss);
}

/* The libraries are in the program itself, which has no name here. */
static bool holds_library(const struct dl_phdr_info *object)
{
    return object->dlpi_name[0] == '\0';
}
#else
static int object_visit(struct dl_phdr_info *object, _unused_ size_t size, _unused_ void *userdata)
{
    if (!strstr(object->dlpi_name, "libcgroup.so"))
        return 0;

    ARRAY_FOREACH(segment, object->dlpi_phdr, object->dlpi_phnum) {
        char *start = (char *)(object->dlpi_addr + segment->p_vaddr); /* NOLINT(performance-no-int-to-ptr) */
        if (segment->p_type == PT_LOAD && segment->p_memsz > segment->p_filesz)
            range_trim(start + segment->p_filesz, start + segment->p_memsz);
    }
    return 1;
}

void libcgroup_trim(void)
{
    dl_iterate_phdr(object_visit, NULL);
}

static bool holds_library(const struct dl_phdr_info *object)
{
    return object->dlpi_name[0] == '/';
}
#endif

static int object_unmap_clean(struct dl_phdr_info *object, _unused_ size_t size, _unused_ void *userdata)
{
    ARRAY_FOREACH(segment, object->dlpi_phdr, object->dlpi_phnum) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, offset = start % (uintptr_t)getpagesize();
        if (holds_library(object) && segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            madvise((void *)(start - offset), offset + segment->p_memsz,
                    MADV_DONTNEED); /* NOLINT(*-int-to-ptr) */
    }
    return 0;
}

void libraries_unmap_clean(void)
{
    dl_iterate_phdr(object_unmap_clean, NULL);
}
