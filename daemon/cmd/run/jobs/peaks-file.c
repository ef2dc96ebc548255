#include "cmd/run/jobs/peaks-file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"

uint64_t peaks_key_here(char *const *command)
{
    char directory[PATH_MAX];
    uint64_t key = hash_string(getcwd(directory, sizeof(directory)) ? directory : "");
    STRV_FOREACH(word, command)
        key = hash_bytes(key, *word, strlen(*word) + 1);
    return key;
}

/* Under sudo, HOME may still be the user's, who could not replace files that root creates there. */
static bool nearest_parent_is_root_owned(const char *path)
{
    char ancestor[PATH_MAX];
    struct stat status;
    string_copy(ancestor, sizeof(ancestor), path);

    for (char *slash; (slash = strrchr(ancestor, '/')) && slash > ancestor;) {
        *slash = '\0';
        if (lstat(ancestor, &status) == 0)
            return status.st_uid == 0;
    }
    return true;
}

int peaks_file_path(char *ret, size_t size)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    int n = -1;
    if (cache && *cache == '/')
        n = snprintf(ret, size, "%s/memgov/peaks", cache);
    else if (home && *home == '/')
        n = snprintf(ret, size, "%s/.cache/memgov/peaks", home);

    if (n >= 0 && (size_t)n < size && (geteuid() != 0 || nearest_parent_is_root_owned(ret)))
        return 0;
    *ret = '\0';
    return -ENOENT;
}

int peaks_file_read(const char *path, Peaks *ret, Text *fault)
{
    _cleanup_(text_done) Text text = { 0 };
    unsigned line = 0;
    struct stat status;

    /* Opening a FIFO would block for ever. */
    int r = stat(path, &status) < 0 ? -errno : S_ISREG(status.st_mode) ? 0 : -EINVAL;
    if (r == -ENOENT || r == -ENOTDIR)
        return 0;
    if (r == 0)
        r = file_read_all(AT_FDCWD, path, PEAKS_FILE_MAX, &text);
    if (r >= 0)
        r = peaks_parse(text.data, text.length, ret, &line);
    if (r >= 0)
        return 0;

    text_add(fault, "ignoring the peaks of earlier runs: ");
    if (r == -EBADMSG)
        text_addf(fault, "%s:%u: the line is damaged or missing", path, line);
    else if (r == -EPROTONOSUPPORT)
        text_addf(fault, "%s:%u: another version of memgov wrote it", path, line);
    else
        text_addf(fault, "%s: %s", path, r == -EINVAL ? "not a regular file" : strerror(-r));
    return r;
}

static void parents_make(const char *path)
{
    _cleanup_free_ char *copy = strdup(path);
    for (char *slash = copy; slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(copy, 0700);
        *slash = '/';
    }
}

int peaks_file_update(const char *path, const Peaks *learned, Text *fault)
{
    _cleanup_(peaks_done) Peaks peaks = { 0 };
    _cleanup_(text_done) Text text = { 0 };
    peaks_file_read(path, &peaks, &TEXT_FIXED(1));

    int r = peaks_merge(&peaks, learned);
    peaks_write(&peaks, &text);
    parents_make(path);
    if (r >= 0)
        r = text.cut ? -ENOMEM : file_replace(path, text.data, text.length, 0600);
    if (r < 0)
        text_addf(fault, "cannot keep the peaks of jobs in %s: %s; throttle.remember = no stops the attempt",
                  path, strerror(-r));
    return r;
}
