#include "linux/systemd/unit-name.h"

#include "base/text.h"

bool unit_has_type(const char *unit, const char *suffix)
{
    const char *dot = strrchr(unit, '.');
    return dot && streq(dot, suffix);
}

bool unit_is_service(const char *unit)
{
    return unit_has_type(unit, ".service");
}

size_t unit_from_cgroup(const char *path, char ret[static UNIT_NAME_SIZE])
{
    for (const char *name = path; *name == '/';) {
        size_t n = strcspn(++name, "/");

        /* systemd puts an underscore before a name that could be taken for one of the kernel's files. */
        size_t escape = *name == '_';
        string_copy(ret, MIN(n - escape + 1, UNIT_NAME_SIZE), name + escape);
        name += n;
        if (unit_is_service(ret) || unit_has_type(ret, ".scope"))
            return (size_t)(name - path);
        if (!unit_has_type(ret, ".slice"))
            break;
    }
    ret[0] = '\0';
    return 0;
}
