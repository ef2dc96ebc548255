#include "policy/policy-file.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/init.h"
#include "policy/drop-ins.h"
#include "policy/preset.h"
#include "policy/trust.h"

static int document_read(Document *document, bool root_only, Text *cause)
{
    size_t length = cause->length;
    int r = root_only ? path_check_root_only(document->path, cause) : 0;
    if (r == 0)
        r = file_read_all(AT_FDCWD, document->path, POLICY_FILE_MAX, &document->contents);

    if (r == -EFBIG)
        text_addf(cause, "larger than the limit of %s", format_size(POLICY_FILE_MAX).text);
    else if (r < 0 && cause->length == length)
        text_add(cause, strerror(-r));
    return r;
}

static void drop_ins_done(DropIns *drop_ins)
{
    ARRAY_FOREACH(document, drop_ins->documents, drop_ins->n)
        document_done(document);
    free(drop_ins->documents);
}

static int drop_ins_read(const char *path, bool root_only, DropIns *drop_ins, Text *error)
{
    _cleanup_(strv_freep) char **paths = NULL;
    int r = drop_ins_list(path, root_only, &paths, error);
    size_t n = strv_length(paths);
    if (n == 0)
        return r;

    drop_ins->documents = calloc(n, sizeof(Document));
    if (!drop_ins->documents) {
        policy_error_add(error, path, 0, "out of memory");
        return -ENOMEM;
    }
    for (drop_ins->n = 0; drop_ins->n < n; drop_ins->n++) {
        _cleanup_(text_done) Text cause = { 0 };
        Document *document = &drop_ins->documents[drop_ins->n];
        document->path = TAKE_PTR(paths[drop_ins->n]);
        int q = document_read(document, root_only, &cause);
        if (q < 0) {
            policy_error_add(error, document->path, 0, text_string(&cause));
            r = q;
        }
    }
    return r;
}

static int preset_read(const char *name, PolicyUse use, Document *ret, Text *cause)
{
    int r = preset_find(name, ret, cause);
    if (r != 0)
        return MIN(r, 0);

    text_addf(cause, "%s: ", ret->path);
    return document_read(ret, use == POLICY_FOR_DAEMON, cause);
}

/* A bare word names a preset or, if there is no such preset, a file. */
static int policy_find(const char *wanted, Document *ret, Text *cause)
{
    if (policy_name_is_valid(wanted) && policy_name_length(wanted) == strlen(wanted)) {
        int r = preset_find(wanted, ret, cause);
        if (r != -ENOENT || access(wanted, F_OK) < 0)
            return r;
        text_clear(cause);
    }
    ret->path = strdup(wanted);
    return ret->path ? 0 : -ENOMEM;
}

static int name_from_path(const char *path, char name[static POLICY_NAME_MAX + 1], Text *cause)
{
    size_t length = policy_name_length(basename(path));
    string_copy(name, MIN(length, POLICY_NAME_MAX) + 1, basename(path));
    if (length <= POLICY_NAME_MAX && policy_name_is_valid(name))
        return 0;

    text_addf(cause,
              "the file names the workload, so rename it: up to %d ASCII letters, digits, '_', '-' and '.', "
              "with neither of the last two first",
              POLICY_NAME_MAX);
    return -EINVAL;
}

int policy_load(const PolicySource *source, Policy **ret, Text *error)
{
    char name[POLICY_NAME_MAX + 1];
    PolicyInput input = { .name = name, .settings = source->settings, .preset_read = preset_read };
    if (source->for_daemon || source->for_run)
        input.use = source->for_daemon ? POLICY_FOR_DAEMON : POLICY_FOR_RUN;

    if (!source->policy) {
        policy_name_from_command(source->name ? source->name : "", name);
        return policy_parse(&input, ret, error);
    }

    _cleanup_(document_done) Document document = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    int r = policy_find(source->policy, &document, &cause);
    if (r == 0)
        r = document_read(&document, source->for_daemon, &cause);
    if (r >= 0)
        r = name_from_path(document.path, name, &cause);
    if (r < 0) {
        policy_error_add(error, source->policy, 0, cause.length > 0 ? cause.data : strerror(-r));
        return r;
    }

    /* A preset that is given by its name has no drop-ins. */
    _cleanup_(drop_ins_done) DropIns drop_ins = { 0 };
    input.is_preset = !streq(document.path, source->policy);
    r = input.is_preset ? 0 : drop_ins_read(document.path, source->for_daemon, &drop_ins, error);
    input.document = &document;
    input.drop_ins = drop_ins;
    return r < 0 ? r : policy_parse(&input, ret, error);
}

int policy_files_list(char ***ret)
{
    _cleanup_(strv_freep) char **paths = NULL;
    int r = ini_files_list(POLICY_DIRECTORY, SIZE_MAX, &paths);
    if (r == 0)
        *ret = TAKE_PTR(paths);
    return r;
}

static int config_read(const char *path, bool for_daemon, bool has_file, HostConfig *ret, Text *error)
{
    _cleanup_(document_done) Document document = { .path = strdup(path) };
    _cleanup_(drop_ins_done) DropIns drop_ins = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    int r = document.path ? 0 : -ENOMEM;
    if (r == 0 && has_file)
        r = document_read(&document, for_daemon, &cause);
    if (r < 0) {
        policy_error_add(error, path, 0, cause.length > 0 ? cause.data : strerror(-r));
        return r;
    }

    r = drop_ins_read(path, for_daemon, &drop_ins, error);
    return r < 0 ? r : host_config_parse(&document, drop_ins, ret, error);
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

bool host_config_exists(const char *path)
{
    Text directory = TEXT_FIXED(PATH_MAX);
    text_addf(&directory, "%s.d", path);
    return !is_missing(path) || !is_missing(directory.data);
}

int host_config_read(const char *path, bool for_daemon, HostConfig *ret, Text *error)
{
    return config_read(path, for_daemon, !is_missing(path) || !host_config_exists(path), ret, error);
}

int host_config_load(const char *path, HostConfig *ret, Text *error)
{
    return config_read(path, true, !is_missing(path), ret, error);
}

bool host_config_metrics_skipped(const HostConfig *config)
{
    const char *suffix = config->metrics.file ? strrchr(config->metrics.file, '.') : NULL;
    return config->metrics.file && !(suffix && streq(suffix, ".prom"));
}

const char *host_config_events_file(const HostConfig *config)
{
    if (config->events.size == 0)
        return NULL;
    return config->events.file || init_is_systemd() ? config->events.file : EVENTS_FILE_DEFAULT;
}
