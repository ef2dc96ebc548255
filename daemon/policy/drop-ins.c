#include "policy/drop-ins.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/strv.h"
#include "policy/policy-file.h"
#include "policy/trust.h"

#define UNREAD_MAX 20 /* in one directory */

/* Left by editors and package managers, or set aside on purpose. */
static bool name_is_ignored(const char *name)
{
    static char *const patterns[] = {
        ".*",     "*~",        "#*#",        "*.sw[op]",   "*.bak",      "*.old",
        "*.orig", "*.rej",     "*.save",     "*.tmp",      "*.dpkg-*",   "*.ucf-*",
        "*.rpm*", "*.pacnew",  "*.pacsave",  "*.apk-new",  "*.disabled", "*.example",
        "README", "README.md", "README.txt", "lost+found", NULL,
    };
    return strv_match(patterns, name);
}

static int entry_compare(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Lists the paths of all entries, in byte order. A missing directory has none. */
static int directory_list(const char *directory, char ***paths)
{
    struct dirent **entries;
    int n = scandir(directory, &entries, NULL, entry_compare), r = 0;
    if (n < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;

    for (int i = 0; i < n; i++) {
        Text path = TEXT_FIXED(PATH_MAX);
        text_addf(&path, "%s/%s", directory, entries[i]->d_name);
        if (r == 0)
            r = path.cut ? -ENAMETOOLONG : strv_add(paths, path.data);
        free(entries[i]);
    }
    free(entries);
    return r;
}

static bool name_matches(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_PERIOD) == 0;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* As with systemd, a link to /dev/null turns a drop-in off. */
static bool is_masked(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

int drop_ins_list(const char *path, bool root_only, char ***ret, Text *error)
{
    _cleanup_(strv_freep) char **entries = NULL, **found = NULL;
    _cleanup_(text_done) Text cause = { 0 };
    Text directory = TEXT_FIXED(PATH_MAX);
    text_addf(&directory, "%s.d", path);

    /* Even an empty directory is checked, since whoever can write to it may have removed a drop-in. */
    int r = directory_list(directory.data, &entries);
    if (r == 0 && entries && root_only)
        r = directory_check_root_only(directory.data, &cause);
    STRV_FOREACH(entry, entries)
        if (r == 0 && name_matches(*entry, "*.conf") && !is_masked(*entry))
            r = strv_length(found) < DROP_INS_MAX ? strv_add(&found, *entry) : -E2BIG;

    if (r == -E2BIG)
        text_addf(&cause, "more than the limit of %d drop-ins; merge some", DROP_INS_MAX);
    if (r < 0)
        policy_error_add(error, directory.data, 0, cause.length > 0 ? cause.data : strerror(-r));
    else
        *ret = TAKE_PTR(found);
    return r;
}

typedef struct Search {
    UnreadHandler *handler;
    void *userdata;
    unsigned n_found;
} Search;

/* The length of a name without what people put after it: "shop.ini.txt" and "shop.d" both give "shop". */
static int stem_length(const char *name)
{
    const char *end = strcasestr(name, ".ini");
    end = end ? end : strcasestr(name, ".conf");
    end = end ? end : strrchr(name, '.');
    return (int)(end ? (size_t)(end - name) : strlen(name));
}

static void unread_report(Search *search, const char *path, const char *why, const char *verb,
                          const char *suffix)
{
    const char *name = basename(path);
    Text fix = TEXT_FIXED(2 * NAME_MAX + 128);
    Text target = TEXT_FIXED(PATH_MAX);
    text_addf(&target, "%.*s%s", (int)(name - path) + stem_length(name), path, suffix);
    text_addf(&fix, "%s %s, or rename it to %s.disabled if it is not meant to be read",
              access(target.data, F_OK) == 0 ? "merge it into" : verb, basename(target.data), name);

    if (++search->n_found <= UNREAD_MAX)
        search->handler(search->userdata, path, why, fix.data);
    else if (search->n_found == UNREAD_MAX + 1)
        search->handler(search->userdata, path, "and any further such files here go unnamed",
                        "move them out of this directory");
}

void unread_drop_ins_find(const char *path, UnreadHandler *handler, void *userdata)
{
    _cleanup_(strv_freep) char **entries = NULL;
    Search search = { .handler = handler, .userdata = userdata };
    Text directory = TEXT_FIXED(PATH_MAX);
    text_addf(&directory, "%s.d", path);

    directory_list(directory.data, &entries);
    if (access(directory.data, F_OK) == 0 && !is_directory(directory.data))
        handler(userdata, directory.data, "since it is not a directory",
                "move it into a directory of that name, as a file that ends in .conf");
    STRV_FOREACH(entry, entries) {
        if (name_is_ignored(basename(*entry)) || name_matches(*entry, "*.conf"))
            continue;
        if (is_directory(*entry))
            unread_report(&search, *entry, "since drop-ins have no subdirectories", "move its keys to",
                          ".conf");
        else
            unread_report(&search, *entry, "since a drop-in's name must end in .conf", "rename it to",
                          ".conf");
    }
}

static void policy_entry_examine(Search *search, const char *path)
{
    char policy[PATH_MAX];
    string_copy(policy, strlen(path) - strlen(".d") + 1, path);

    if (name_matches(path, "*.ini"))
        unread_drop_ins_find(path, search->handler, search->userdata);
    else if (name_matches(path, "*.ini.d") && access(policy, F_OK) == 0)
        return;
    else if (name_matches(path, "*.ini.d"))
        unread_report(search, path, "since its policy is missing", "create", ".ini");
    else if (is_directory(path))
        unread_report(search, path, "since a directory of drop-ins must end in .ini.d", "rename it to",
                      ".ini.d");
    else if (streq(basename(path), basename(HOST_CONFIG_FILE)))
        search->handler(search->userdata, path, "since only policies belong here",
                        "move it to " HOST_CONFIG_FILE);
    else
        unread_report(search, path, "since a policy's name must end in .ini", "rename it to", ".ini");
}

void unread_files_find(UnreadHandler *handler, void *userdata)
{
    _cleanup_(strv_freep) char **entries = NULL;
    Search search = { .handler = handler, .userdata = userdata };
    unread_drop_ins_find(HOST_CONFIG_FILE, handler, userdata);

    directory_list(POLICY_DIRECTORY, &entries);
    STRV_FOREACH(entry, entries)
        if (!name_is_ignored(basename(*entry)) || name_matches(*entry, "*.ini"))
            policy_entry_examine(&search, *entry);
}
