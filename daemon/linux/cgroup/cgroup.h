/*
 * Creates, reads and changes cgroup v2 groups. A path is relative to the mount point and starts with "/".
 * -ENOENT and -ENODEV mean that the group is gone.
 */
#pragma once

#include <limits.h>

#include "linux/proc/proc.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
/* How to get cgroup v2 there without systemd. */
#define CGROUP_FIX_OPENRC "set rc_cgroup_mode=unified in /etc/rc.conf, and reboot"
#define CGROUP_FIX_MOUNT "in place of any cgroup v1: mount -t cgroup2 none " CGROUP_MOUNT

typedef struct CgroupPath {
    char text[PATH_MAX];
} CgroupPath;

CgroupPath cgroup_child(const char *path, const char *name);
/* Whether `path` is `top`, or lies below it. */
bool cgroup_is_within(const char *path, const char *top);
/* The file system path of one of a group's files. */
CgroupPath cgroup_file(const char *path, const char *name);

/* Returns NULL if cgroup v2 has the memory controller; else what is missing. */
const char *cgroup_prepare(void);

int cgroup_read(const char *path, const char *name, char *buffer, size_t size);
int cgroup_write(const char *path, const char *name, const char *text);
int cgroup_pids(const char *path, Pids *pids);
int cgroup_children(const char *path, char ***ret_names);
bool cgroup_has_memory(const char *path, const char *list_name);
/*
 * Whether systemd's mark of delegation can be seen. False proves nothing: before systemd 251 it takes
 * CAP_SYS_ADMIN to read the mark, and older versions set none.
 */
bool cgroup_is_delegated(const char *path);

/* Reads a limit such as memory.max. Returns UNLIMITED if the file cannot be read. */
uint64_t cgroup_limit(const char *path, const char *name);
/* The lowest value of a limit in this group and all above it. */
uint64_t cgroup_tightest(const char *path, const char *name);
/* The lowest memory.max or memory.high in this group and all above it. */
uint64_t cgroup_ceiling(const char *path);

int cgroup_create(const char *path);
int cgroup_remove(const char *path);
int cgroup_attach(const char *path, pid_t pid);
/* Can block: if the limit is below the group's memory.current, the kernel reclaims during the write. */
int cgroup_set_limit(const char *path, const char *name, uint64_t bytes);
/* Like cgroup_set_limit(), but without libcgroup, which is not thread-safe. */
int cgroup_write_limit(const char *path, const char *name, uint64_t bytes);
