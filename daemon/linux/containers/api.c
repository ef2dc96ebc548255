#include "linux/containers/api.h"

#include <limits.h>
#include <signal.h>

#include "base/text.h"

#define EXIT_BY_SIGKILL "137"

bool container_id_is_valid(const char *id)
{
    return strlen(id) == CONTAINER_ID_SIZE - 1 && !id[strspn(id, "0123456789abcdef")];
}

int container_state_parse(const json_t *reply, ContainerState *ret)
{
    const json_t *state = json_object_get(reply, "State");
    const char *id = json_string_or(reply, "Id", ""), *name = json_string_or(reply, "Name", "");
    int64_t pid = json_signed_or(state, "Pid", -1);
    name += *name == '/';
    if (!container_id_is_valid(id) || !*name || pid < 0 || pid > INT_MAX)
        return -EBADMSG;

    *ret = (ContainerState){
        .pid = (pid_t)pid,
        .paused = json_is_true(json_object_get(state, "Paused")),
        .auto_remove = json_is_true(json_object_get(json_object_get(reply, "HostConfig"), "AutoRemove")),
    };
    string_copy(ret->id, sizeof(ret->id), id);
    string_copy(ret->name, sizeof(ret->name), name);
    return 0;
}

/* An image may name any stop signal, but these three mean a reload or the like. */
static bool signal_stops(const char *number)
{
    long signal = strtol(number, NULL, 10);
    return signal != SIGHUP && signal != SIGUSR1 && signal != SIGUSR2;
}

const char *container_event_parse(const json_t *line, ContainerChange *ret)
{
    const json_t *actor = json_object_get(line, "Actor"), *attributes = json_object_get(actor, "Attributes");
    const char *id = json_string_or(actor, "ID", ""), *action = json_string_or(line, "Action", "");
    if (!container_id_is_valid(id))
        return NULL;

    /* Older releases of Podman have names of their own for the event and the status. */
    const char *status =
        json_string_or(attributes, "exitCode", json_string_or(attributes, "containerExitCode", ""));
    if (streq(action, "die") || streq(action, "died"))
        *ret = streq(status, EXIT_BY_SIGKILL) ? CONTAINER_KILLED : CONTAINER_EXITED;
    else if (streq(action, "kill") && signal_stops(json_string_or(attributes, "signal", "")))
        *ret = CONTAINER_STOPPING;
    else
        *ret = streq(action, "oom") ? CONTAINER_OOM : CONTAINER_CHANGED;
    return id;
}

size_t container_cgroup_length(const char *path, const char *id)
{
    /* With --cgroups=disabled, a container may share the scope of its conmon, which has the ID too. */
    const char *at = strstr(path, id);
    if (!at || *path != '/' || strstr(path, "/libpod-conmon-") || strstr(path, "/../"))
        return 0;
    return (size_t)(at - path) + strcspn(at, "/");
}
