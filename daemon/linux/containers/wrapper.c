#include "linux/containers/wrapper.h"

#include <fcntl.h>

#include "base/strv.h"
#include "linux/file.h"

static char *const clients[] = { "docker", "podman", "conmon", NULL };
static char *const shells[] = { "sh", "ash", "bash", "dash", NULL };

static bool process_is(pid_t pid, const char *comm)
{
    ProcStat stat;
    return proc_stat_read(pid, &stat) == 0 && !stat.dead && streq(stat.comm, comm);
}

/* The first few children of a process with one thread, as a column of numbers. */
static void children_read(pid_t pid, char *text, size_t size)
{
    if (file_read_small(AT_FDCWD, proc_path(pid, short_text("task/%d/children", pid).text).text, text, size) <
        0)
        *text = '\0';
}

pid_t wrapper_client_find(pid_t main_pid)
{
    ProcStat stat;
    if (main_pid <= 0 || proc_stat_read(main_pid, &stat) < 0)
        return 0;
    if (!strv_contains(shells, stat.comm))
        return strv_contains(clients, stat.comm) ? main_pid : 0;

    char children[64];
    const char *at = children;
    pid_t client = 0;
    children_read(main_pid, children, sizeof(children));
    for (uint64_t pid; column_next(&at, &pid);) {
        if (proc_stat_read((pid_t)pid, &stat) < 0 || !strv_contains(clients, stat.comm))
            continue;
        if (client > 0)
            return 0;
        client = (pid_t)pid;
    }
    return client;
}

static bool client_read(pid_t pid, ContainerClient *ret)
{
    _cleanup_(text_done) Text arguments = { 0 };
    return proc_arguments_read(pid, &arguments) == 0 &&
           container_client_parse(text_string(&arguments), arguments.length, ret);
}

/* conmon is given the container's ID and name, and is the parent of its first process. */
static bool conmon_read(pid_t conmon, Wrapped *ret)
{
    _cleanup_(text_done) Text arguments = { 0 };
    if (proc_arguments_read(conmon, &arguments) < 0)
        return false;

    const char *option = "", *end = text_string(&arguments) + arguments.length;
    for (const char *word = text_string(&arguments); word < end; option = word, word += strlen(word) + 1) {
        if (streq(word, "--exec") || streq(word, "-e"))
            return false;
        if (streq(option, "-c"))
            string_copy(ret->id, sizeof(ret->id), word);
        if (streq(option, "-n"))
            string_copy(ret->client.name, sizeof(ret->client.name), word);
    }

    char children[64];
    children_read(conmon, children, sizeof(children));
    pid_t child = (pid_t)column_get(children, 0);
    if (child <= 0 || !container_id_is_valid(ret->id) ||
        proc_cgroup_read(child, "", ret->cgroup.text, sizeof(ret->cgroup.text)) < 0)
        return false;

    ret->cgroup.text[container_cgroup_length(ret->cgroup.text, ret->id)] = '\0';
    ret->shares_cgroup = !ret->cgroup.text[0];
    return true;
}

/* Under systemd, Podman leaves conmon in the service's cgroup; with --cgroups=split, in a subgroup. */
static void service_pids(const char *unit_cgroup, Pids *pids)
{
    cgroup_pids(unit_cgroup, pids);
    cgroup_pids(cgroup_child(unit_cgroup, "runtime").text, pids);
}

bool wrapped_find(pid_t client, const char *unit_cgroup, Wrapped *ret)
{
    *ret = (Wrapped){ .is_docker = process_is(client, "docker") };
    if (process_is(client, "conmon"))
        return conmon_read(client, ret);
    if (!client_read(client, &ret->client) || !ret->client.attached)
        return false;

    _cleanup_(pids_done) Pids pids = { 0 };
    if (!ret->is_docker)
        service_pids(unit_cgroup, &pids);
    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (process_is(*pid, "conmon") && conmon_read(*pid, ret))
            break;
    return true;
}

/* Leaves the service's cgroup in `path`. */
static bool service_of(pid_t pid, CgroupPath *path, char unit[static UNIT_NAME_SIZE])
{
    if (proc_cgroup_read(pid, "", path->text, sizeof(path->text)) < 0)
        return false;
    path->text[unit_from_cgroup(path->text, unit)] = '\0';
    if (!unit_is_service(unit))
        *unit = '\0';
    return *unit;
}

static void podman_wrapper_find(pid_t conmon, Wrapper *ret)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    CgroupPath path;
    ret->conmon = conmon;
    if (service_of(conmon, &path, ret->unit))
        service_pids(path.text, &pids);

    ARRAY_FOREACH(pid, pids.items, pids.n) {
        ContainerClient client;
        if (!process_is(*pid, "podman") || !client_read(*pid, &client))
            continue;
        if (client.attached)
            ret->client = *pid;
        else
            ret->starting = true;
    }
}

/* Nothing but its command line ties Docker's client to the container. */
static void docker_wrapper_find(const ContainerState *container, Wrapper *ret)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    proc_list(&pids);
    ARRAY_FOREACH(pid, pids.items, pids.n) {
        ContainerClient client;
        CgroupPath path;
        if (process_is(*pid, "docker") && client_read(*pid, &client) && client.attached &&
            container_client_names(&client, container) && service_of(*pid, &path, ret->unit)) {
            ret->client = *pid;
            return;
        }
    }
}

void wrapper_find(const ContainerState *container, Wrapper *ret)
{
    ProcStat stat;
    *ret = (Wrapper){ 0 };
    if (proc_stat_read(container->pid, &stat) == 0 && process_is(stat.ppid, "conmon"))
        podman_wrapper_find(stat.ppid, ret);
    else
        docker_wrapper_find(container, ret);
}
