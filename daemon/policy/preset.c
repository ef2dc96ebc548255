#include "policy/preset.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "policy/spelling.h"

#define PRESETS_LISTED_MAX 256

static int path_compare(const void *a, const void *b)
{
    /* Without ".ini", so that web comes before web-api, as their workloads do. */
    const char *x = *(char *const *)a, *y = *(char *const *)b;
    size_t x_length = policy_name_length(x), y_length = policy_name_length(y);
    int r = strncmp(x, y, MIN(x_length, y_length));
    return r != 0 ? r : (x_length > y_length) - (x_length < y_length);
}

int ini_files_list(const char *directory, size_t max, char ***paths)
{
    _cleanup_closedir_ DIR *stream = opendir(directory);
    if (!stream)
        return errno == ENOENT ? 0 : -errno;

    for (struct dirent *entry; errno = 0, (entry = readdir(stream));) {
        if (fnmatch("*.ini", entry->d_name, FNM_PERIOD) != 0)
            continue;
        if (strv_length(*paths) >= max)
            return -E2BIG;

        Text path = TEXT_FIXED(PATH_MAX);
        text_addf(&path, "%s/%s", directory, entry->d_name);
        int r = path.cut ? -ENAMETOOLONG : strv_add(paths, path.data);
        if (r < 0)
            return r;
    }
    if (errno != 0)
        return -errno;

    if (*paths)
        qsort(*paths, strv_length(*paths), sizeof(char *), path_compare);
    return 0;
}

static int directories_near_program(char ***directories)
{
    static const struct {
        unsigned n_levels_up;
        const char *name;
    } places[] = { { 1, "policies" }, { 2, "policies" }, { 3, "policies" }, { 2, "share/memgov/policies" } };

    char program[PATH_MAX] = "";
    struct stat of_program, status;
    if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0 ||
        stat("/proc/self/exe", &of_program) < 0)
        return 0;

    ARRAY_FOREACH(place, places, ELEMENTSOF(places)) {
        const char *end = program + strlen(program);
        for (unsigned i = 0; end && i < place->n_levels_up; i++)
            end = memrchr(program, '/', (size_t)(end - program));
        if (!end)
            continue;

        /* Check the owner: if the executable is in /tmp, anyone could have created this directory. */
        Text path = TEXT_FIXED(PATH_MAX);
        text_addf(&path, "%.*s/%s", (int)(end - program), program, place->name);
        if (lstat(path.data, &status) < 0 ||
            (status.st_uid != 0 && status.st_uid != of_program.st_uid && status.st_uid != geteuid()))
            continue;
        if (strv_add(directories, path.data) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int directories_list(char ***directories)
{
    if (directories_near_program(directories) < 0 ||
        strv_add(directories, MEMGOV_PREFIX "/share/memgov/policies") < 0)
        return -ENOMEM;
    return strv_add(directories, "/usr/share/memgov/policies");
}

static int name_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int preset_names_list(char ***names)
{
    _cleanup_(strv_freep) char **directories = NULL;
    if (directories_list(&directories) < 0)
        return -ENOMEM;

    for (const BuiltinPreset *preset = builtin_presets; preset->name; preset++)
        if (strv_add(names, preset->name) < 0)
            return -ENOMEM;
    STRV_FOREACH(directory, directories) {
        _cleanup_(strv_freep) char **paths = NULL;
        ini_files_list(*directory, PRESETS_LISTED_MAX, &paths);
        STRV_FOREACH(path, paths) {
            (*path)[policy_name_length(*path)] = '\0';
            const char *name = basename(*path);
            if (policy_name_is_valid(name) && !strv_contains(*names, name) && strv_add(names, name) < 0)
                return -ENOMEM;
        }
    }
    if (*names)
        qsort(*names, strv_length(*names), sizeof(char *), name_compare);
    return 0;
}

static void not_found_explain(const char *wanted, Text *cause)
{
    _cleanup_(strv_freep) char **names = NULL;
    preset_names_list(&names);

    Guess guess = { .typed = wanted };
    STRV_FOREACH(name, names)
        guess_offer(&guess, *name);

    text_addf(cause, "no preset '%.64s'", wanted);
    if (!guess_format(&guess, cause))
        STRV_FOREACH(name, names)
            text_addf(cause, "%s%s", name == names ? "; there are " : ", ", *name);
}

int preset_find(const char *name, Document *ret, Text *cause)
{
    _cleanup_(strv_freep) char **directories = NULL;
    if (directories_list(&directories) < 0)
        return -ENOMEM;

    Text path = TEXT_FIXED(PATH_MAX);
    STRV_FOREACH(directory, directories) {
        text_clear(&path);
        text_addf(&path, "%s/%s.ini", *directory, name);
        if (access(path.data, F_OK) == 0) {
            ret->path = strdup(path.data);
            return ret->path ? 0 : -ENOMEM;
        }
    }
    for (const BuiltinPreset *preset = builtin_presets; preset->name; preset++)
        if (streq(preset->name, name)) {
            text_clear(&path);
            text_addf(&path, "(built-in)/%s.ini", name);
            ret->path = strdup(path.data);
            text_add(&ret->contents, preset->text);
            return ret->path && !ret->contents.cut ? PRESET_IS_BUILT_IN : -ENOMEM;
        }
    not_found_explain(name, cause);
    return -ENOENT;
}

const char *preset_for_program(const char *program)
{
    static const struct {
        const char *pattern, *preset;
    } rows[] = {
        { "make", "make" },        { "gmake", "make" },          { "ninja", "ninja" },
        { "cargo", "cargo" },      { "terraform", "terraform" }, { "terragrunt", "terraform" },
        { "tofu", "terraform" },   { "gunicorn", "gunicorn" },   { "uwsgi*", "uwsgi" },
        { "php-fpm*", "php-fpm" }, { "celery", "celery" },
    };
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
        if (fnmatch(row->pattern, program, 0) == 0)
            return row->preset;
    return NULL;
}
