#include "linux/systemd/scope.h"

#include <systemd/sd-login.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/systemd/bus.h"
#include "linux/systemd/unit-name.h"

#define TIMEOUT_USEC SECONDS(30)

typedef struct Job {
    const char *unit;
    bool ended, done;
} Job;

static int on_job_removed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Job *job = userdata;
    const char *unit, *result;
    if (sd_bus_message_read(message, "uoss", NULL, NULL, &unit, &result) >= 0 && streq(unit, job->unit)) {
        job->ended = true;
        job->done = streq(result, "done");
    }
    return 0;
}

static int limits_append(sd_bus_message *message)
{
    static const struct {
        const char *file, *property;
    } limits[] = {
        { "memory.max", "MemoryMax" },
        { "memory.high", "MemoryHigh" },
        { "memory.swap.max", "MemorySwapMax" },
    };

    CgroupPath own;
    int r = proc_cgroup_read(0, "", own.text, sizeof(own.text));
    ARRAY_FOREACH(limit, limits, ELEMENTSOF(limits)) {
        uint64_t bytes = r >= 0 ? cgroup_tightest(own.text, limit->file) : UNLIMITED;
        if (bytes != UNLIMITED)
            r = sd_bus_message_append(message, "(sv)", limit->property, "t", bytes);
    }
    return r;
}

/* Puts the scope in memgov's slice and binds it to memgov's service, if the same manager owns those. */
static int dependencies_append(sd_bus_message *message, bool system)
{
    _cleanup_free_ char *unit = NULL, *slice = NULL;
    if ((system ? sd_pid_get_unit : sd_pid_get_user_unit)(0, &unit) < 0)
        return 0;

    int r = 0;
    if ((system ? sd_pid_get_slice : sd_pid_get_user_slice)(0, &slice) >= 0)
        r = sd_bus_message_append(message, "(sv)", "Slice", "s", slice);
    if (r >= 0 && unit_is_service(unit))
        r = sd_bus_message_append(message, "(sv)", "BindsTo", "as", 1, unit);
    return r;
}

static int request_new(sd_bus *bus, const char *unit, pid_t pid, pid_t placeholder, const char *workload,
                       sd_bus_message **ret)
{
    Text description = TEXT_FIXED(512);
    text_add(&description, "memgov workload ");
    text_add_plain(&description, workload);

    int r = sd_bus_message_new_method_call(bus, ret, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                           "StartTransientUnit");
    if (r >= 0)
        r = sd_bus_message_append(*ret, "ss", unit, "fail");
    if (r >= 0)
        r = sd_bus_message_open_container(*ret, 'a', "(sv)");
    if (r >= 0)
        r = sd_bus_message_append(*ret, "(sv)(sv)(sv)(sv)", "Description", "s", description.data, "Delegate",
                                  "b", 1, "CollectMode", "s", "inactive-or-failed", "PIDs", "au", 2,
                                  (uint32_t)pid, (uint32_t)placeholder);
    if (r >= 0)
        r = limits_append(*ret);
    if (r >= 0)
        r = dependencies_append(*ret, geteuid() == 0);
    if (r >= 0)
        r = sd_bus_message_close_container(*ret);
    return r < 0 ? r : sd_bus_message_append(*ret, "a(sa(sv))", 0);
}

static int job_wait(sd_bus *bus, const Job *job)
{
    for (uint64_t deadline = now_usec() + TIMEOUT_USEC; !job->ended;) {
        int r = sd_bus_process(bus, NULL);
        if (r == 0)
            r = now_usec() < deadline ? sd_bus_wait(bus, SECONDS(1)) : -ETIMEDOUT;
        if (r < 0 && r != -EINTR)
            return r;
    }
    return job->done ? 0 : -EIO;
}

int scope_start(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret, Text *error)
{
    _cleanup_(sd_bus_error_free) sd_bus_error refusal = SD_BUS_ERROR_NULL;
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *request = NULL;

    /* An earlier scope may outlive the PID in its name, so the name includes the time too. */
    char unit[64];
    snprintf(unit, sizeof(unit), SCOPE_PREFIX "%d-%x.scope", pid, (unsigned)(now_usec() / SECONDS(1)));
    Job job = { .unit = unit };

    int r = geteuid() == 0 ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus);
    if (r >= 0)
        r = sd_bus_match_signal_async(bus, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "JobRemoved",
                                      on_job_removed, NULL, &job);
    if (r >= 0)
        r = request_new(bus, unit, pid, placeholder, workload, &request);
    if (r >= 0)
        r = sd_bus_call(bus, request, TIMEOUT_USEC, &refusal, NULL);
    if (r >= 0)
        r = job_wait(bus, &job);
    if (r >= 0)
        r = proc_cgroup_read(pid, "", ret->text, sizeof(ret->text));
    if (r >= 0 && !strstr(ret->text, unit))
        r = -ENXIO;

    if (r < 0)
        text_addf(error, "the %s systemd gave no scope: %s", geteuid() == 0 ? "system's" : "user's",
                  refusal.message ? refusal.message : strerror(-r));
    return MIN(r, 0);
}
