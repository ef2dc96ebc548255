#include "policy/trust.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40

static int entry_check(const char *path, const struct stat *status, Text *cause)
{
    /* In a sticky directory nobody else can replace an entry of root's. An ACL shows in the group's bits. */
    bool is_guarded = S_ISLNK(status->st_mode) || (S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX));
    bool is_open = !is_guarded && (status->st_mode & (S_IWGRP | S_IWOTH));
    if (status->st_uid == 0 && !is_open)
        return 0;

    text_add(cause, "policies name commands that run as root, so only root may be able to change them, but ");
    if (status->st_uid != 0)
        text_addf(cause, "%s belongs to user %u (chown root)", path, (unsigned)status->st_uid);
    else
        text_addf(cause, "%s is writable by %s (chmod go-w)", path,
                  status->st_mode & S_IWOTH ? "anyone" : "its group");
    return -EPERM;
}

/* Replaces the link that ends at path[end] with its target. */
static int link_expand(char path[static PATH_MAX], size_t end, const char *link)
{
    char target[PATH_MAX], expanded[PATH_MAX];
    ssize_t n = readlink(link, target, sizeof(target) - 1);
    if (n < 0)
        return -errno;
    target[n] = '\0';

    int kept = target[0] == '/' ? 0 : (int)(basename(link) - link);
    if (snprintf(expanded, sizeof(expanded), "%.*s%s%s", kept, path, target, path + end) >= PATH_MAX)
        return -ENAMETOOLONG;
    string_copy(path, PATH_MAX, expanded);
    return 0;
}

/* Checks each entry from the root down. Returns 1 after it has expanded a link. */
static int walk(char path[static PATH_MAX], mode_t type, Text *cause)
{
    for (size_t end = 1;;) {
        char prefix[PATH_MAX];
        struct stat status;
        string_copy(prefix, end + 1, path);
        if (lstat(prefix, &status) < 0)
            return -errno;

        int r = entry_check(prefix, &status, cause);
        if (r < 0)
            return r;
        if (S_ISLNK(status.st_mode)) {
            r = link_expand(path, end, prefix);
            return r < 0 ? r : 1;
        }
        if (!path[end]) {
            /* A FIFO would block the daemon. */
            if ((status.st_mode & S_IFMT) == type)
                return 0;
            text_add(cause, type == S_IFDIR ? "not a directory" : "not a regular file");
            return -EINVAL;
        }
        end += strspn(path + end, "/");
        end += strcspn(path + end, "/");
    }
}

static int root_only_check(const char *path, mode_t type, Text *cause)
{
    char directory[PATH_MAX] = "", whole[PATH_MAX];
    if (path[0] != '/' && !getcwd(directory, sizeof(directory)))
        return -errno;
    if (snprintf(whole, sizeof(whole), "%s%s%s", directory, directory[0] ? "/" : "", path) >= PATH_MAX)
        return -ENAMETOOLONG;

    for (int n_links = 0; n_links <= LINKS_MAX; n_links++) {
        int r = walk(whole, type, cause);
        if (r <= 0)
            return r;
    }
    return -ELOOP;
}

int path_check_root_only(const char *path, Text *cause)
{
    return root_only_check(path, S_IFREG, cause);
}

int directory_check_root_only(const char *path, Text *cause)
{
    return root_only_check(path, S_IFDIR, cause);
}
