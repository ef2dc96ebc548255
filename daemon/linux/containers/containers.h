/*
 * The containers that Docker and Podman run, kept up to date through each engine's socket. While an engine is
 * away, its containers stay listed for as long as their processes live.
 *
 * With no event loop:
 *     _cleanup_(containers_done) Containers containers = { 0 };
 *     containers_list(&containers);
 *     LIST_FOREACH(container, containers.running) ...
 */
#pragma once

#include "base/list.h"
#include "linux/containers/api.h"
#include "linux/containers/http.h"

#define CONTAINERS_MAX 4096
#define ENGINE_TIMEOUT_USEC SECONDS(10)

typedef struct Containers Containers;
typedef struct Container Container;
typedef struct ContainerUser ContainerUser;

typedef enum EngineKind {
    ENGINE_DOCKER,
    ENGINE_PODMAN,
    N_ENGINES,
} EngineKind;

typedef struct ContainerEngine {
    Containers *containers;
    EngineKind kind;
    const char *socket;
    sd_event_source *timer; /* NULL while nobody follows this engine */
    uint64_t retry_usec;    /* the last wait before connecting again */
    HttpCall events, query;

    char (*stale)[CONTAINER_ID_SIZE]; /* containers to inspect; the first is being inspected */
    size_t n_stale, stale_capacity;
    bool wants_listing;
    char unreadable[CONTAINER_ID_SIZE]; /* a container that it fails to describe, or "" */

    bool settled; /* it has been listed once, or has failed */
    int fault;    /* a negative errno or an HTTP status; 0 once a listing has been gone through */
} ContainerEngine;

/* One run of a container. */
struct Container {
    Container *next, *prev;
    ContainerEngine *engine;
    ContainerState state;
    uint64_t start_ticks; /* of state.pid */
    char cgroup[];        /* "" if it has none of its own */
};

struct ContainerUser {
    ContainerUser *next, *prev;
    /* The containers or an engine's fault may have changed. The user may not leave from here. */
    void (*changed)(ContainerUser *user);
    void (*signalled)(ContainerUser *user, const char *id, ContainerChange how);
};

/* Start from zero. */
struct Containers {
    sd_event *event;
    ContainerEngine engines[N_ENGINES];
    Container *running;
    size_t n_running;
    ContainerUser *users;
};

/* containers.c */
/* Starts to follow an engine, unless that is under way. It ends when the last user leaves. */
int containers_follow(Containers *containers, sd_event *event, EngineKind kind);
void containers_join(Containers *containers, ContainerUser *user);
void containers_leave(Containers *containers, ContainerUser *user);
void containers_done(Containers *containers);

/* Blocks until each engine has answered or failed. Then ask containers_fault() whether the list is whole. */
int containers_list(Containers *containers);
bool containers_settled(const Containers *containers);
bool container_is_alive(const Container *container);
/* Asks the engine about this container again. */
void container_refresh(ContainerEngine *engine, const char *id);

/* engines.c */
const char *engine_name(EngineKind kind);
const char *engine_socket(EngineKind kind);
/* Sets engine->socket. Returns -ENOENT if the engine is not running, and must not be started either. */
int engine_locate(ContainerEngine *engine);
void engine_fault_format(const ContainerEngine *engine, int fault, Text *out);
/* If an engine that matters does not answer, or there is none: adds the cause, and returns the fix. */
const char *containers_fault(const Containers *containers, Text *cause);
/* Whether Podman has been used since boot, but has no socket. */
bool podman_lacks_socket(const Containers *containers);

#define FIX_PODMAN_SOCKET "systemctl enable --now podman.socket"
