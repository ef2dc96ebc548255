/*
 * What the static program has in place of glibc's dlopen() and name service switch. Those load the host's
 * shared libraries, which may be missing, or belong to another glibc and crash. scripts/static/isolate sends
 * the libraries' calls here.
 */
#pragma once

#include <grp.h>
#include <netdb.h>
#include <pwd.h>

void *static_dlopen(const char *file, int flags);
void *static_dlsym(void *handle, const char *name);
int static_dlclose(void *handle);
char *static_dlerror(void);

int static_getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **ret);
struct passwd *static_getpwnam(const char *name);
struct passwd *static_getpwuid(uid_t uid);
struct group *static_getgrnam(const char *name);
struct group *static_getgrgid(gid_t gid);
int static_getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
                       struct addrinfo **ret);
void static_freeaddrinfo(struct addrinfo *list);
