/* Names whatever keeps a fleet's containers from being governed as its policy says. */
#include "base/strv.h"
#include "sources/match.h"
#include "sources/units/fleet.h"

static bool engines_audit(Workload *workload)
{
    const Containers *containers = &workload->engine->containers;
    Text cause = TEXT_FIXED(512);
    const char *fix = containers_fault(containers, &cause);
    if (fix)
        workload_raise(workload, &(Problem){ REASON_NO_ENGINE, .fix = fix }, "%s", cause.data);
    else if (podman_lacks_socket(containers))
        workload_raise(workload, &(Problem){ REASON_NO_ENGINE, .fix = FIX_PODMAN_SOCKET, .minor = true },
                       "Podman has no socket, so only Docker's containers are found");
    else
        workload_clear(workload, REASON_NO_ENGINE, NULL);
    return !fix;
}

/* A name in the policy that no container has had yet is probably misspelt. One that is stopped later is not.
 */
static const char *unknown_name_find(Fleet *fleet)
{
    const char *unknown = NULL;
    STRV_FOREACH(name, fleet->workload->policy->match.containers) {
        if (strv_contains(fleet->seen_containers, *name))
            continue;
        if (match_lacks_container(&fleet->workload->engine->containers, *name))
            unknown = unknown ? unknown : *name;
        else
            strv_add(&fleet->seen_containers, *name);
    }
    return unknown;
}

void containers_audit(Fleet *fleet, const Container *failed, int error)
{
    Workload *workload = fleet->workload;
    if (!containers_settled(&workload->engine->containers))
        return;

    bool answers = engines_audit(workload);
    const char *unknown = unknown_name_find(fleet), *missing = cgroup_prepare();
    Problem problem = { .reason = REASON_NO_EFFECT, .key = "match.containers" };
    if (failed && error == -EINPROGRESS) {
        problem.fix = "see why that service does not become active; Type=oneshot never does";
        workload_raise(workload, &problem,
                       "container %s is not governed until the service that runs it has started",
                       failed->state.name);
    } else if (failed && !missing && !failed->cgroup[0]) {
        problem.fix = "start it without --cgroups=disabled, and run memgov on the host itself";
        workload_raise(workload, &problem, "container %s has no cgroup of its own, so it is not governed",
                       failed->state.name);
    } else if (failed) {
        problem.fix = "'memgov doctor' tells what the host lacks";
        workload_raise(workload, &problem, "container %s cannot be weighed: %s", failed->state.name,
                       missing ? missing : strerror(-error));
    } else if (unknown && answers) {
        problem.fix = "start it, or correct the name; 'memgov check --matches' lists what is matched";
        workload_raise(workload, &problem, "no container named '%s' is running", unknown);
    } else {
        workload_clear(workload, problem.reason, problem.key);
    }
}

/* Only the engine may write to a container's cgroup, and a limit set through it would outlast memgov. */
void container_limits_audit(Fleet *fleet)
{
    Workload *workload = fleet->workload;
    const Worker *unlimited = NULL;
    WORKER_FOREACH(worker, &workload->governor)
        if (unit_escapes_limit(unit_of(worker)) && worker_is_governable(worker) &&
            unit_of(worker)->container->limit > workload->policy->workers.max)
            unlimited = worker;

    Problem problem = { REASON_NO_ENFORCEMENT, "workers.max",
                        .fix = "start it with --memory instead, which memgov also acts before" };
    if (unlimited && !governor_observes(&workload->governor))
        workload_raise(workload, &problem, "workers.max is not a hard limit for container %s",
                       unlimited->container);
    else
        workload_clear(workload, problem.reason, problem.key);
}
