#include "cmd/run/runtimes/heap-limit.h"

#include <ctype.h>

#include "base/strv.h"

Runtime runtime_of(const char *program)
{
    /* Some releases of Node name their main thread, and so the process. */
    static char *const nodes[] = { "node", "nodejs", "MainThread", "node-MainThread", NULL };
    return strv_contains(nodes, program) ? RUNTIME_NODE : streq(program, "java") ? RUNTIME_JVM : RUNTIME_NONE;
}

typedef enum Unit {
    UNIT_MEBIBYTES,
    UNIT_SUFFIX, /* bytes, or k, m, g or t */
    UNIT_PERCENT,
} Unit;

static const struct {
    Runtime runtime;
    const char *prefix;
    Unit unit;
    bool is_weak; /* it yields to any other */
} heap_options[] = {
    { RUNTIME_NODE, "--max-old-space-size=", UNIT_MEBIBYTES, false },
    { RUNTIME_NODE, "--max_old_space_size=", UNIT_MEBIBYTES, false },
    { RUNTIME_NODE, "--max-heap-size=", UNIT_MEBIBYTES, false },
    { RUNTIME_NODE, "--max-old-space-size-percentage=", UNIT_PERCENT, false },
    { RUNTIME_JVM, "-Xmx", UNIT_SUFFIX, false },
    { RUNTIME_JVM, "-XX:MaxHeapSize=", UNIT_SUFFIX, false },
    { RUNTIME_JVM, "-XX:MaxRAMPercentage=", UNIT_PERCENT, true },
    { RUNTIME_JVM, "-XX:ErgoHeapSizeLimit=", UNIT_SUFFIX, true },
};

static uint64_t value_parse(const char *text, Unit unit, uint64_t memory)
{
    static const char suffixes[] = "kmgt";
    char *end;
    uint64_t number = MIN(strtoull(text, &end, 10), GIB(1) << 20);
    const char *suffix = *end ? strchr(suffixes, tolower((unsigned char)*end)) : NULL;

    if (unit == UNIT_PERCENT)
        return memory / 100 * MIN(number, 100);
    unsigned shift = unit == UNIT_MEBIBYTES ? 20 : suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    return MIN(number, UINT64_MAX >> shift) << shift;
}

uint64_t heap_limit_parse(Runtime runtime, const char *options, uint64_t memory)
{
    uint64_t limits[2] = { 0 };
    for (const char *word = options; *(word += strspn(word, " \t\n\"'")); word += strcspn(word, " \t\n"))
        ARRAY_FOREACH(option, heap_options, ELEMENTSOF(heap_options))
            if (option->runtime == runtime && startswith(word, option->prefix))
                limits[option->is_weak] = value_parse(startswith(word, option->prefix), option->unit, memory);
    return limits[false] ?: limits[true];
}

uint64_t heap_limit_default(Runtime runtime, uint64_t memory)
{
    if (runtime == RUNTIME_JVM)
        return memory / 4;
    return MIN(memory / 2, memory >= GIB(15) ? GIB(4) : GIB(2));
}
