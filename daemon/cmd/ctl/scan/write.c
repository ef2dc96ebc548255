/* Writes a commented policy in observe mode for each service that has none. */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"
#include "cmd/ctl/scan/scan.h"
#include "linux/file.h"
#include "linux/log.h"
#include "policy/keys/policy-keys.h"
#include "policy/policy-file.h"

#define COMMENT_WIDTH 100

/* The layout escapes whatever in a name could end the comment. */
_printf_(2, 3) static void comment_add(Text *out, const char *format, ...)
{
    _cleanup_(text_done) Text text = { 0 };
    _cleanup_(layout_done) TextLayout layout = { .width = COMMENT_WIDTH };
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);

    layout_wrap(&layout, STYLE_PLAIN, "", text_string(&text));
    ARRAY_FOREACH(line, layout.lines, layout.n_lines)
        text_addf(out, "# %s\n", line->text);
}

/* A container's workers are out of reach, and a preset's commands know only the host's paths. */
static const Policy *preset_to_use(const ScanService *service)
{
    const Policy *preset = service->preset;
    if (preset && preset->workload.warn_only)
        return preset;
    if (service->container || service->fragile)
        return NULL;
    return service_has_pool_preset(service) || service->remedy == REMEDY_RESTART ? preset : NULL;
}

static void match_write(const ScanService *service, Text *out)
{
    const char *name = service->pid_file ? "pid_file" : !service->unit ? "containers" : "units";
    if (service->unit && service_has_pool_preset(service))
        name = "pool";

    /* A list is read through a pointer to its items, and a string through a pointer to it. */
    char *items[] = { service->pid_file ?: service->name, NULL }, **list = items;
    const PolicyKey *key = schema_find_key(&policy_schema, "match", name, &TEXT_FIXED(1));
    bool is_list = key->type == &key_units || key->type == &key_containers;
    text_addf(out, "\n[match]\n%s = ", name);
    key->type->write(key, is_list ? (void *)&list : (void *)items, out);
    text_add(out, "\n");
}

static void head_write(const ScanService *service, Text *out)
{
    comment_add(out, "From 'memgov scan': %s runs %s, as %s, and weighed %s.", service->name,
                service->program, service_shape_text(service).text, format_size(service->weight).text);
    text_add(out, "#\n");
    if (service->remedy == REMEDY_RECYCLE)
        comment_add(out, "In enforce mode, a worker that has grown is recycled, as 'memgov check %s' shows.",
                    service->preset->name);
    else if (service->remedy == REMEDY_RESTART)
        comment_add(out, "In enforce mode, it is restarted when it has grown, if possible while it is idle.");
    else
        comment_add(out, "Even in enforce mode, memgov only warns when it grows, since %s.", service->why);

    ARRAY_FOREACH(lack, service->lacks, service->n_lacks) {
        text_add(out, "#\n");
        comment_add(out, "No %s: %s. To fix that, %s.", lack->name, lack->finding, lack->fix);
    }
}

static void recycle_write(const ScanService *service, Text *out)
{
    const Policy *preset = preset_to_use(service);
    if (preset && preset->scan.condition) {
        text_add(out, "\n[recycle]\n");
        comment_add(out, "If %s, remove this line, and workers are recycled.", preset->scan.condition);
        text_add(out, "method = none\n");
    }
    if (preset || service->fragile)
        return;

    const char *off = service->remedy == REMEDY_RESTART ? "" : "#";
    text_addf(out, "\n%s[recycle]\n", *off ? "# If a restart loses no work:\n#" : "");
    text_addf(out, "%smethod = restart\n%sbusy = %s\n", off, off, service->listens ? "connections" : "cpu");
    if (service->unit)
        text_addf(out, "# The unit's own TimeoutStopSec= applies.\n%sgrace = infinity\n", off);
}

static void policy_text_write(const ScanService *service, const char *name, Text *out)
{
    const Policy *preset = preset_to_use(service);
    head_write(service, out);
    text_add(out, "\n[workload]\n");
    comment_add(out,
                "memgov only logs what it would do: see 'memgov report %s'. To let it act, change observe to "
                "enforce, and run 'memgov reload'.",
                name);
    text_add(out, "mode = observe\n");
    if (preset)
        text_addf(out, "preset = %s\n", preset->name);
    if (!preset && service->relief_preset && !service->fragile) {
        comment_add(out, "When it has grown, it is first asked to give memory back.");
        text_addf(out, "preset = %s\n", service->relief_preset->name);
    }
    if (service->fragile && !preset) {
        comment_add(out, "It runs %s.", scan_process_name(service->fragile));
        text_add(out, "warn_only = yes\n");
    }

    match_write(service, out);
    /* A database's cache is meant to grow. */
    if (!service->fragile)
        text_add(out, "\n[workers]\n# The limit is learnt from what is sound here.\nhigh = auto\n");
    recycle_write(service, out);
}

static void name_make(const ScanService *service, char ret[static POLICY_NAME_MAX + 1])
{
    char stem[PATH_MAX];
    string_copy(stem, sizeof(stem), service->pid_file ? basename(service->pid_file) : service->name);
    if (service->n_units > 1)
        *strchr(stem, '@') = '\0';
    else if (service->unit || service->pid_file)
        *strrchr(stem, '.') = '\0';
    for (char *at; (at = strchr(stem, '@'));)
        *at = '-';

    /* This leaves room for a number. */
    policy_name_from_command(stem, ret);
    ret[POLICY_NAME_MAX - 5] = '\0';
}

static bool name_is_taken(const Scan *scan, char *const *new_names, const char *name)
{
    ARRAY_FOREACH(policy, scan->policies.items, scan->policies.n)
        if (streq((*policy)->name, name))
            return true;
    return strv_contains(new_names, name);
}

/* Fails if the path exists, even as a dangling link, and leaves no part of a file. */
static int file_create(const char *path, const Text *text)
{
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return -errno;
    int r = text->cut ? -ENOMEM : fd_write_all(fd, text->data, text->length);
    if (r < 0)
        unlink(path);
    return r;
}

/* A name from an engine or a pid file's from a directory could be a glob, or hold what no policy can. */
static bool match_can_name(const ScanService *service)
{
    const char *name = service->pid_file ?: service->name;
    const char *allowed = service->pid_file ? "/_.-@" : service->unit ? "_.-@:\\*" : "_.-";
    for (const char *at = name; *at; at++)
        if (!(isascii(*at) && isalnum(*at)) && !strchr(allowed, *at))
            return false;
    return *name;
}

static int policy_create(Scan *scan, ScanService *service, const char *directory, char ***new_names)
{
    char stem[POLICY_NAME_MAX + 1];
    Text name = TEXT_FIXED(POLICY_NAME_MAX + 1);
    name_make(service, stem);
    text_add(&name, stem);
    for (unsigned n = 2; name_is_taken(scan, *new_names, name.data); n++) {
        text_clear(&name);
        text_addf(&name, "%s-%u", stem, n);
    }

    _cleanup_(text_done) Text path = { 0 }, text = { 0 };
    text_addf(&path, "%s/%s.ini", directory, name.data);
    policy_text_write(service, name.data, &text);
    int r = path.cut ? -ENOMEM : file_create(path.data, &text);
    if (r == -EEXIST) {
        scan_note(scan, "%s exists, and was left as it is, so %s got no policy.", path.data, service->name);
        return 0;
    }
    if (r < 0)
        return log_errno(r, "cannot write %s", text_string(&path));
    service->written = TAKE_PTR(path.data);
    return strv_add(new_names, name.data);
}

static int directory_make(const char *directory)
{
    char path[PATH_MAX];
    string_copy(path, sizeof(path), directory);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    return mkdir(directory, 0755) < 0 && errno != EEXIST ? log_errno(-errno, "cannot make %s", directory) : 0;
}

int policies_write(Scan *scan, const char *directory)
{
    _cleanup_(strv_freep) char **new_names = NULL;
    int r = directory_make(directory);
    SERVICE_FOREACH(service, scan)
    {
        if (r < 0 || !service_wants_policy(service))
            continue;
        if (!match_can_name(service))
            scan_note(scan, "%s got no policy, since none can name it.", service->name);
        else if (scan->policies.n + strv_length(new_names) >= POLICIES_MAX)
            scan_note(scan, "The lightest services got no policy, since the daemon reads only %d.",
                      POLICIES_MAX);
        else
            r = policy_create(scan, service, directory, &new_names);
    }
    return r;
}
