/* The listening sockets that `run` holds for its command, and passes to it as systemd does. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"

typedef struct ListenAddress {
    union {
        struct sockaddr any;
        struct sockaddr_storage storage;
        struct sockaddr_un local;
    };
    socklen_t size;
    bool is_port_only; /* on every address, of either family */
} ListenAddress;

/* Takes the forms of ListenStream=. Returns NULL, or what is wrong with the text. */
const char *listen_address_parse(const char *text, ListenAddress *ret);

/* A zeroed one is empty. */
typedef struct Sockets {
    int *fds; /* those that memgov inherited come first */
    size_t n, n_inherited;
    Text names;
    char **paths; /* of the files that were made */
} Sockets;

/* Call this before any other file is opened. Logs its own errors. */
int sockets_open(Sockets *sockets, char *const *addresses);
void sockets_close(Sockets *sockets);

/* Listens again, since a server that calls shutdown() as it exits ends that for every process. */
void sockets_revive(const Sockets *sockets);
/* In the child, just before its exec. */
int sockets_pass(const Sockets *sockets);
