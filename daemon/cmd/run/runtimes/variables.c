#include "cmd/run/runtimes/variables.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/strv.h"
#include "cmd/run/runtimes/heap-limit.h"
#include "linux/file.h"

/* A heap limit is fatal, so each process may have most of the budget. Freezing keeps their sum within it. */
#define HEAP_SHARE PERCENT(90)
#define OUTSIDE_HEAP_MIN MIB(48) /* Node's young generation comes on top of --max-old-space-size */
#define HEAP_MIN MIB(32)

#define JOB_SIZE_GUESS MIB(256)

/* What the command would get, from the policy or from memgov's own environment; or "". */
static const char *variable_get(const Launch *launch, const char *name)
{
    const char *value = getenv(name);
    STRV_FOREACH(variable, launch->environment) {
        const char *rest = startswith(*variable, name);
        value = rest && *rest == '=' ? rest + 1 : value;
    }
    return value ?: "";
}

/* Of two options that conflict the last counts, so the user's follow. */
static int variable_prepend(Launch *launch, const char *name, const char *value)
{
    const char *old = variable_get(launch, name);
    _cleanup_(text_done) Text variable = { 0 };
    text_addf(&variable, "%s=%s%s%s", name, value, *old ? " " : "", old);
    return variable.cut ? -ENOMEM : strv_add(&launch->environment, variable.data);
}

static int variable_default(Launch *launch, const char *name, uint64_t number)
{
    return *variable_get(launch, name) ? 0
                                       : variable_prepend(launch, name, short_text("%" PRIu64, number).text);
}

/* Left alone, Go lets a heap grow to twice what is live, and each collection reads swapped pages back. */
static int go_limit_add(Launch *launch, uint64_t budget)
{
    const Policy *policy = launch->workload->policy;
    if (policy->workload.go_memory_limit.value == UNLIMITED)
        return 0;

    /* Half of the budget is left for zram and for pages that are being swapped out. */
    uint64_t room = budget / (policy->workload.swap == SWAP_ZRAM ? 2 : 1);
    return variable_default(launch, "GOMEMLIMIT", amount_of(policy->workload.go_memory_limit, room));
}

/* Only ever lowers a limit. So with memory to spare, the JVM does not print that it picked up an option. */
static int heap_limit_add(Launch *launch, Runtime runtime, const char *name, const char *option,
                          uint64_t bytes)
{
    uint64_t memory = MIN(launch->workload->ceiling, launch->workload->host_total);
    if (bytes >= heap_limit_default(runtime, memory) ||
        heap_limit_parse(runtime, variable_get(launch, name), memory) > 0)
        return 0;

    Text text = TEXT_FIXED(64);
    text_addf(&text, "%s%" PRIu64 "%s", option, bytes / MIB(1), runtime == RUNTIME_JVM ? "m" : "");
    return variable_prepend(launch, name, text.data);
}

/* The variable would hide all the flags that `go env -w` has stored. */
static bool go_flags_are_stored(const Launch *launch)
{
    const char *file = variable_get(launch, "GOENV"), *config = variable_get(launch, "XDG_CONFIG_HOME");
    Text path = TEXT_FIXED(PATH_MAX);
    if (*file)
        text_add(&path, file);
    else
        text_addf(&path, "%s%s/go/env", *config ? config : variable_get(launch, "HOME"),
                  *config ? "" : "/.config");

    char text[8192];
    return file_read_small(AT_FDCWD, path.data, text, sizeof(text)) > 0 && strstr(text, "GOFLAGS=");
}

static int worker_counts_add(Launch *launch, uint64_t n)
{
    static const char *const names[] = { "PYTEST_XDIST_AUTO_NUM_WORKERS", "CMAKE_BUILD_PARALLEL_LEVEL",
                                         "MAX_JOBS" };
    int r = 0;
    ARRAY_FOREACH(name, names, ELEMENTSOF(names))
        r = r < 0 ? r : variable_default(launch, *name, n);

    const char *flags = variable_get(launch, "GOFLAGS");
    if (r < 0 || strstr(flags, "-p=") || (!*flags && go_flags_are_stored(launch)))
        return r;
    return variable_prepend(launch, "GOFLAGS", short_text("-p=%" PRIu64, n).text);
}

int runtime_variables_add(Launch *launch, uint64_t job_size, uint64_t *ret_heap)
{
    const Governor *governor = &launch->workload->governor;
    const Policy *policy = governor->policy;
    if (governor_observes(governor))
        return 0;

    uint64_t budget = governor->sample.budget;
    int r = go_limit_add(launch, budget);
    if (r < 0 || !policy->workload.tell_runtimes)
        return r;

    /* Unlike -Xmx, ErgoHeapSizeLimit changes only the default, and so cannot conflict with an -Xms. */
    uint64_t room = MIN(budget, policy->workers.max);
    uint64_t heap = *ret_heap =
        MAX(MIN(share_of(room, HEAP_SHARE), less_by(room, OUTSIDE_HEAP_MIN)), HEAP_MIN) / MIB(1) * MIB(1);
    r = heap_limit_add(launch, RUNTIME_NODE, "NODE_OPTIONS", "--max-old-space-size=", heap);
    if (r >= 0)
        r = heap_limit_add(launch, RUNTIME_JVM, "JAVA_TOOL_OPTIONS", "-XX:ErgoHeapSizeLimit=", heap);

    job_size = policy->workers.max != UNLIMITED ? policy->workers.max : job_size ?: JOB_SIZE_GUESS;
    uint64_t n = MIN(MAX(budget / job_size, policy->throttle.min), batch_slots_max(governor));
    return r >= 0 && n < governor->sample.n_cpus ? worker_counts_add(launch, n) : r;
}
