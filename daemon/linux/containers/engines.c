/* Where each engine listens, and what to tell the operator when it does not answer. */
#include <unistd.h>

#include "linux/containers/containers.h"
#include "linux/file.h"

#define DOCKER_SOCKET_UNIT "/lib/systemd/system/docker.socket"
#define DOCKER_PID_FILE "/var/run/docker.pid"
#define PODMAN_RUN_DIRECTORY "/run/libpod"

static const struct {
    const char *name, *variable, *socket, *fix;
} kinds[N_ENGINES] = {
    [ENGINE_DOCKER] = { "Docker", "DOCKER_HOST", "/var/run/docker.sock",
                        "start Docker, or see why 'docker ps' fails" },
    [ENGINE_PODMAN] = { "Podman", "CONTAINER_HOST", "/run/podman/podman.sock",
                        FIX_PODMAN_SOCKET ", or see why 'podman --remote ps' fails" },
};

const char *engine_name(EngineKind kind)
{
    return kinds[kind].name;
}

/* The variables are those of the engines' own clients. An engine on another host runs no container here. */
const char *engine_socket(EngineKind kind)
{
    const char *address = getenv(kinds[kind].variable);
    const char *path = address ? startswith(address, "unix://") : NULL;
    return path ? path : kinds[kind].socket;
}

int engine_locate(ContainerEngine *engine)
{
    engine->socket = engine_socket(engine->kind);
    if (engine->kind != ENGINE_DOCKER)
        return 0;

    /* The podman-docker package links Docker's socket to Podman's. */
    if (file_is_same(engine->socket, engine_socket(ENGINE_PODMAN)))
        return -ENOENT;
    /* Connecting to systemd's socket would start a Docker that the operator has stopped, and its containers.
     */
    bool is_stopped = engine->socket == kinds[ENGINE_DOCKER].socket &&
                      access(DOCKER_SOCKET_UNIT, F_OK) == 0 && access(DOCKER_PID_FILE, F_OK) < 0;
    return is_stopped ? -ENOENT : 0;
}

static bool fault_is_absence(int fault)
{
    return fault == -ENOENT || fault == -ECONNREFUSED;
}

void engine_fault_format(const ContainerEngine *engine, int fault, Text *out)
{
    text_addf(out, "%s at %s ", engine_name(engine->kind), engine->socket);
    if (fault_is_absence(fault))
        text_add(out, "is not running");
    else if (fault == -ETIMEDOUT || fault == -EAGAIN)
        text_add(out, "does not answer in time");
    else if (fault == -ECONNRESET || fault == -EPIPE)
        text_add(out, "has closed the connection");
    else if (fault == -EBADMSG)
        text_add(out, "gives an answer that is not of Docker's API");
    else if (fault == -EMSGSIZE)
        text_add(out, "gives too long an answer");
    else if (fault == -E2BIG)
        text_addf(out, "has more than the limit of %d containers", CONTAINERS_MAX);
    else if (fault > 0)
        text_addf(out, "answers with the HTTP status %d", fault);
    else
        text_addf(out, "cannot be asked: %s", strerror(-fault));
}

static bool engine_has_containers(const ContainerEngine *engine)
{
    LIST_FOREACH(container, engine->containers->running)
        if (container->engine == engine)
            return true;
    return false;
}

const char *containers_fault(const Containers *containers, Text *cause)
{
    size_t n_absent = 0;
    ARRAY_FOREACH(engine, containers->engines, N_ENGINES) {
        if (engine->fault == 0 && engine->unreadable[0]) {
            text_addf(cause, "%s at %s cannot describe its container %.12s", engine_name(engine->kind),
                      engine->socket, engine->unreadable);
            return "inspect that container, and remove it if it is damaged";
        }
        if (engine->fault == 0)
            continue;
        if (!fault_is_absence(engine->fault) || engine_has_containers(engine)) {
            engine_fault_format(engine, engine->fault, cause);
            return engine->fault == -EACCES ? "ask as root" : kinds[engine->kind].fix;
        }
        n_absent++;
    }
    if (n_absent < N_ENGINES)
        return NULL;

    text_addf(cause, "no container engine is running, neither Docker at %s nor Podman at %s",
              containers->engines[ENGINE_DOCKER].socket, containers->engines[ENGINE_PODMAN].socket);
    return "start Docker, or for Podman: " FIX_PODMAN_SOCKET;
}

bool podman_lacks_socket(const Containers *containers)
{
    const ContainerEngine *podman = &containers->engines[ENGINE_PODMAN];
    return fault_is_absence(podman->fault) && podman->socket == kinds[ENGINE_PODMAN].socket &&
           access(PODMAN_RUN_DIRECTORY, F_OK) == 0;
}
