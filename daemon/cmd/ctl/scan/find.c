/* Sorts the processes into containers, and then into services or, without systemd, trees; and weighs each. */
#include <fnmatch.h>
#include <unistd.h>

#include "cmd/ctl/scan/scan.h"
#include "linux/cgroup/cgroup-stat.h"
#include "linux/containers/containers.h"
#include "linux/containers/wrapper.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/pid-file.h"

#define DOCKER_PATIENCE_USEC SECONDS(2)

static void service_take(ScanService *service, ScanProcess *process)
{
    process->service = service;
    process->next_in_service = service->processes;
    service->processes = process;
}

static void service_take_tree(ScanService *service, ScanProcess *root)
{
    if (!root || root->service)
        return;
    service_take(service, root);
    for (ScanProcess *child = root->children; child; child = child->next_sibling)
        service_take_tree(service, child);
}

static ScanService *container_add(Scan *scan, const char *name, const char *cgroup, ScanProcess *first)
{
    ScanService *service = scan_add(scan, name);
    if (!service)
        return NULL;
    service->container = strdup(name);
    service->cgroup = strdup(cgroup);
    service_take_tree(service, first);
    return service->container && service->cgroup ? service : NULL;
}

/* engine_locate() keeps this from starting a Docker that is stopped. */
static int docker_list(Containers *containers)
{
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    uint64_t deadline = now_usec() + DOCKER_PATIENCE_USEC;
    int r = sd_event_new(&event);
    if (r >= 0)
        r = containers_follow(containers, event, ENGINE_DOCKER);
    while (r >= 0 && !containers->engines[ENGINE_DOCKER].settled && now_usec() < deadline)
        r = sd_event_run(event, less_by(deadline, now_usec()));
    return r;
}

static int docker_containers_find(Scan *scan)
{
    _cleanup_(containers_done) Containers containers = { 0 };
    int r = docker_list(&containers);
    if (r < 0)
        return r;

    const ContainerEngine *engine = &containers.engines[ENGINE_DOCKER];
    int fault = engine->settled ? engine->fault : -ETIMEDOUT;
    if (fault != 0 && fault != -ENOENT && fault != -ECONNREFUSED) {
        Text cause = TEXT_FIXED(512);
        engine_fault_format(engine, fault, &cause);
        scan_note(scan, "Containers may be missing, since %s.", cause.data);
    }
    LIST_FOREACH(container, containers.running) {
        ScanService *service = container_add(scan, container->state.name, container->cgroup,
                                             scan_process_find(&scan->processes, container->state.pid));
        if (!service)
            return -ENOMEM;
        service->auto_remove = container->state.auto_remove;
    }
    return 0;
}

/* Podman's socket would start its service, so each container is found by its monitor. Rootless ones are not.
 */
static int podman_containers_find(Scan *scan)
{
    ARRAY_FOREACH(process, scan->processes.items, scan->processes.n) {
        Wrapped wrapped;
        if (!streq(process->stat.comm, "conmon") || process->service || !process->children ||
            !wrapped_find(process->pid, "", &wrapped) || startswith(wrapped.cgroup.text, "/user.slice/"))
            continue;
        ScanService *service =
            container_add(scan, wrapped.client.name, wrapped.cgroup.text, process->children);
        if (!service)
            return -ENOMEM;
        service->is_podman = true;
    }
    return 0;
}

static int units_find(Scan *scan)
{
    _cleanup_(map_done) Map by_hash = { 0 };
    ARRAY_FOREACH(process, scan->processes.items, scan->processes.n) {
        CgroupPath path;
        char unit[UNIT_NAME_SIZE];
        if (process->service || proc_cgroup_read(process->pid, "", path.text, sizeof(path.text)) < 0)
            continue;
        path.text[unit_from_cgroup(path.text, unit)] = '\0';
        if (!unit_is_service(unit))
            continue;

        ScanService *service = map_get(&by_hash, hash_string(unit));
        if (!service) {
            service = scan_add(scan, unit);
            if (!service || map_put(&by_hash, hash_string(unit), service) < 0)
                return -ENOMEM;
            service->unit = strdup(unit);
            service->cgroup = strdup(path.text);
            service->n_units = 1;
            if (!service->unit || !service->cgroup)
                return -ENOMEM;
        }
        service_take(service, process);
    }
    return 0;
}

/* A service that only wraps a container gives it its name. */
static void wrapper_merge(Scan *scan, ScanService *wrapper)
{
    Wrapped wrapped;
    service_find_top(wrapper);
    pid_t client = wrapper_client_find(wrapper->top->pid);
    if (client <= 0 || !wrapped_find(client, wrapper->cgroup, &wrapped))
        return;

    wrapper->hides_container = true;
    SERVICE_FOREACH(service, scan)
    {
        if (service->unit || !streq(service->container, wrapped.client.name))
            continue;
        free(service->name);
        service->name = TAKE_PTR(wrapper->name);
        service->unit = TAKE_PTR(wrapper->unit);
        service->n_units = 1;
        service_disown_processes(wrapper);
        return;
    }
}

static void pid_file_try(Scan *scan, const char *path)
{
    PidFile file;
    PidFileFault fault;
    ProcStat stat;
    if (pid_file_read(path, &file, &fault) < 0 || pid_file_verify(&file, &stat, &fault) < 0)
        return;

    const ScanProcess *process = scan_process_find(&scan->processes, file.pid);
    ScanService *service = process ? process->service : NULL;
    if (!service || service->container || service->pid_file)
        return;

    /* A file may also name something that a supervisor runs. */
    service_find_shape(scan, service);
    if (process == service->leader || process == service->top)
        service->pid_file = strdup(path);
}

static void pid_files_find(Scan *scan, const char *directory, unsigned depth)
{
    _cleanup_closedir_ DIR *stream = opendir(directory);
    for (struct dirent *entry; stream && (entry = readdir(stream));) {
        Text path = TEXT_FIXED(PATH_MAX);
        text_addf(&path, "%s/%s", directory, entry->d_name);
        if (entry->d_type == DT_DIR && depth > 0 && entry->d_name[0] != '.')
            pid_files_find(scan, path.data, depth - 1);
        else if (fnmatch("?*.pid", entry->d_name, 0) == 0)
            pid_file_try(scan, path.data);
    }
}

/* Each child of init is a tree. In a container, the server may be init itself. */
static int trees_find(Scan *scan)
{
    ARRAY_FOREACH(process, scan->processes.items, scan->processes.n) {
        const ScanProcess *parent = process->parent;
        bool is_root =
            process->pid == 1 ? scan_process_has_preset(scan, process) : !parent || parent->pid == 1;
        if (!is_root || process->service)
            continue;
        ScanService *service = scan_add(scan, short_text("PID %d", process->pid).text);
        if (!service)
            return -ENOMEM;
        service_take_tree(service, process);
    }
    scan_note(scan, "systemd is not running, so each tree of processes stands for a service.");
    pid_files_find(scan, "/run", 1);
    return 0;
}

static void service_weigh(ScanService *service)
{
    _cleanup_(cgroup_stat_close) CgroupStat group = CGROUP_STAT_CLOSED;
    service->is_accounted = service->cgroup && service->cgroup[0] &&
                            cgroup_stat_open(&group, service->cgroup) == 0 && cgroup_stat_read(&group) == 0;
    if (service->is_accounted) {
        service->weight = cgroup_stat_weight(&group);
        return;
    }

    /* Finding what forks have in common would take a walk through the pages of each. */
    uint64_t shared = 0;
    PROCESS_FOREACH(process, service) {
        ProcMemory memory = { 0 };
        proc_memory_read(process->stat.thread, &memory);
        service->weight += memory.anonymous + memory.swapped;
        shared = MAX(shared, memory.shared);
    }
    service->weight += shared;
}

int services_find(Scan *scan)
{
    int r = docker_containers_find(scan);
    if (r >= 0)
        r = podman_containers_find(scan);
    if (r >= 0)
        r = init_is_systemd() ? units_find(scan) : trees_find(scan);
    if (r < 0)
        return r;

    scan_sweep(scan);
    SERVICE_FOREACH(service, scan)
    if (service->unit && !service->container)
        wrapper_merge(scan, service);
    scan_sweep(scan);
    SERVICE_FOREACH(service, scan)
    service_weigh(service);

    if (!scan_process_find(&scan->processes, 1) && getpid() != 1)
        scan_note(scan, "/proc hides the processes of other users; run this as root to see them.");
    return 0;
}
