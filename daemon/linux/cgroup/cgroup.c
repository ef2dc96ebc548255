/*
 * libcgroup attaches processes, sets limits and removes groups. It allocates and loses errno, so after a
 * failure the same write is made directly, which needs no memory and reports the true error. It is not used
 * to create groups, since cgroup_create_cgroup() writes to every ancestor, even above the delegated subtree,
 * nor to read them, since it reads all of a group's files at once.
 */
#include "linux/cgroup/cgroup.h"

#include <fcntl.h>
#include <libcgroup.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/cgroup/trim.h"
#include "linux/file.h"
#include "linux/init.h"

/* A path that is too long becomes "", so that any system call on it fails. */
static CgroupPath path_join(const char *mount, const char *path, const char *name)
{
    CgroupPath joined;
    int n = snprintf(joined.text, sizeof(joined.text), "%s%s/%s", mount, streq(path, "/") ? "" : path, name);
    if (n >= (int)sizeof(joined.text) || path[0] != '/')
        joined.text[0] = '\0';
    return joined;
}

CgroupPath cgroup_child(const char *path, const char *name)
{
    return path_join("", path, name);
}

bool cgroup_is_within(const char *path, const char *top)
{
    const char *rest = startswith(path, top);
    return rest && (*rest == '\0' || *rest == '/' || streq(top, "/"));
}

CgroupPath cgroup_file(const char *path, const char *name)
{
    return path_join(CGROUP_MOUNT, path, name);
}

int cgroup_read(const char *path, const char *name, char *buffer, size_t size)
{
    return file_read_small(AT_FDCWD, cgroup_file(path, name).text, buffer, size);
}

int cgroup_write(const char *path, const char *name, const char *text)
{
    return file_write_small(AT_FDCWD, cgroup_file(path, name).text, text);
}

bool cgroup_has_memory(const char *path, const char *list_name)
{
    char text[256];
    return cgroup_read(path, list_name, text, sizeof(text)) > 0 && strstr(text, "memory");
}

static bool xattr_is_set(const char *path, const char *name)
{
    char value = 0;
    return getxattr(cgroup_file(path, "").text, name, &value, 1) == 1 && value == '1';
}

bool cgroup_is_delegated(const char *path)
{
    return xattr_is_set(path, "user.delegate") || xattr_is_set(path, "trusted.delegate");
}

/* The default logger prints to standard output, which belongs to the command. */
static void library_log(_unused_ void *userdata, _unused_ int level, _unused_ const char *format,
                        _unused_ va_list arguments)
{
}

/* cgroup_init() fails if /proc/cgroups or any cgroup2 mount is unreadable, which the direct writes survive.
 */
static bool library_is_ready(void)
{
    static bool tried, ready; /* process-wide, like libcgroup's own state */
    if (!tried) {
        tried = true;
        cgroup_set_logger(library_log, CGROUP_LOG_ERROR, NULL);
        ready = cgroup_init() == 0;

        /* cgroup_init() has just zeroed a table of 800 KiB, of which it uses only a few rows. */
        libcgroup_trim();
    }
    return ready;
}

static const char *mount_complaint(void)
{
    if (init_is_systemd())
        return CGROUP_MOUNT " is not cgroup v2 (boot with systemd.unified_cgroup_hierarchy=1)";
    return init_is_openrc() ? CGROUP_MOUNT " is not cgroup v2 (" CGROUP_FIX_OPENRC ")"
                            : CGROUP_MOUNT " is not cgroup v2 (" CGROUP_FIX_MOUNT ")";
}

const char *cgroup_prepare(void)
{
    static bool found;
    if (found)
        return NULL;

    struct statfs mount;
    if (statfs(CGROUP_MOUNT, &mount) < 0 || mount.f_type != CGROUP2_SUPER_MAGIC)
        return mount_complaint();
    if (!cgroup_has_memory("/", "cgroup.controllers"))
        return "the memory controller is off (boot with cgroup_enable=memory)";
    found = true;
    return NULL;
}

int cgroup_pids(const char *path, Pids *pids)
{
    _cleanup_(text_done) Text text = { 0 };
    int r = file_read_all(AT_FDCWD, cgroup_file(path, "cgroup.procs").text, (size_t)MIB(64), &text);

    /* A process in another PID namespace is listed as 0. */
    const char *at = text_string(&text);
    for (uint64_t pid; r == 0 && column_next(&at, &pid);)
        if (pid > 0)
            r = pids_add(pids, (pid_t)pid);
    return r;
}

int cgroup_children(const char *path, char ***ret_names)
{
    _cleanup_closedir_ DIR *directory = opendir(cgroup_file(path, "").text);
    if (!directory)
        return -errno;

    for (struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            strv_add(ret_names, entry->d_name) < 0)
            return -ENOMEM;
    return 0;
}

uint64_t cgroup_limit(const char *path, const char *name)
{
    char text[32];
    uint64_t limit;
    return cgroup_read(path, name, text, sizeof(text)) > 0 && limit_parse(text, &limit) == 0 ? limit
                                                                                             : UNLIMITED;
}

uint64_t cgroup_tightest(const char *path, const char *name)
{
    CgroupPath at;
    string_copy(at.text, sizeof(at.text), path);

    for (uint64_t tightest = UNLIMITED;;) {
        uint64_t limit = cgroup_limit(at.text, name);
        tightest = MIN(tightest, limit);

        char *slash = strrchr(at.text, '/');
        if (!slash || streq(at.text, "/"))
            return tightest;
        slash[slash == at.text] = '\0';
    }
}

uint64_t cgroup_ceiling(const char *path)
{
    uint64_t max = cgroup_tightest(path, "memory.max"), high = cgroup_tightest(path, "memory.high");
    return MIN(max, high);
}

int cgroup_create(const char *path)
{
    return mkdir(cgroup_file(path, "").text, 0755) < 0 && errno != EEXIST ? -errno : 0;
}

/* Without a controller, libcgroup 2 does nothing and calls that success. */
static struct cgroup *handle_new(const char *path)
{
    struct cgroup *handle =
        path[0] == '/' && !cgroup_prepare() && library_is_ready() ? cgroup_new_cgroup(path + 1) : NULL;
    if (handle && !cgroup_add_controller(handle, "memory"))
        cgroup_free(&handle);
    return handle;
}

int cgroup_remove(const char *path)
{
    _cleanup_(cgroup_free) struct cgroup *handle = handle_new(path);
    if (handle)
        cgroup_delete_cgroup_ext(handle, CGFLAG_DELETE_EMPTY_ONLY);

    /* libcgroup reports success even for a group that is still busy, so rmdir() decides. */
    return rmdir(cgroup_file(path, "").text) < 0 && errno != ENOENT ? -errno : 0;
}

int cgroup_attach(const char *path, pid_t pid)
{
    /* PID 0 would move the caller. */
    if (pid <= 0)
        return -ESRCH;

    _cleanup_(cgroup_free) struct cgroup *handle = handle_new(path);
    if (handle && cgroup_attach_task_pid(handle, pid) == 0)
        return 0;

    char text[16];
    snprintf(text, sizeof(text), "%d", pid);
    return cgroup_write(path, "cgroup.procs", text);
}

int cgroup_write_limit(const char *path, const char *name, uint64_t bytes)
{
    return cgroup_write(path, name, limit_text(bytes).text);
}

int cgroup_set_limit(const char *path, const char *name, uint64_t bytes)
{
    _cleanup_(cgroup_free) struct cgroup *handle = handle_new(path);
    if (handle &&
        cgroup_set_value_string(cgroup_get_controller(handle, "memory"), name, limit_text(bytes).text) == 0 &&
        cgroup_modify_cgroup(handle) == 0)
        return 0;
    return cgroup_write_limit(path, name, bytes);
}
