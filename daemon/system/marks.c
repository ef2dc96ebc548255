#include "system/marks.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/file.h"

#define MARKS_DIRECTORY RUNTIME_DIRECTORY "/cgroups"
#define MARK_HEADER "memgov-cgroup 1\n"
#define LIMITS_DIRECTORY RUNTIME_DIRECTORY "/limits"
#define LIMIT_HEADER "memgov-limit 1\n"

static CgroupPath mark_path(const char *workload)
{
    return cgroup_child(MARKS_DIRECTORY, workload);
}

int mark_write(const char *workload, const char *top)
{
    mkdir(RUNTIME_DIRECTORY, 0755);
    mkdir(MARKS_DIRECTORY, 0755);

    Text text = TEXT_FIXED(PATH_MAX + sizeof(MARK_HEADER) + 1);
    text_addf(&text, MARK_HEADER "%s\n", top);
    return file_replace(mark_path(workload).text, text.data, text.length, 0644);
}

void mark_remove(const char *workload)
{
    unlink(mark_path(workload).text);
}

int marks_visit(void (*visit)(const char *workload, const char *top, void *userdata), void *userdata)
{
    _cleanup_closedir_ DIR *directory = opendir(MARKS_DIRECTORY);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;

    for (struct dirent *entry; (entry = readdir(directory));) {
        char text[PATH_MAX + sizeof(MARK_HEADER) + 1];
        int n = file_read_small(dirfd(directory), entry->d_name, text, sizeof(text));
        if (n > 0 && startswith(text, MARK_HEADER "/") && text[n - 1] == '\n') {
            text[n - 1] = '\0';
            visit(entry->d_name, text + strlen(MARK_HEADER), userdata);
        }
    }
    return 0;
}

int limit_mark_write(const char *unit, const LimitMark *mark)
{
    mkdir(RUNTIME_DIRECTORY, 0755);
    mkdir(LIMITS_DIRECTORY, 0755);

    Text text = TEXT_FIXED(256);
    text_addf(&text,
              LIMIT_HEADER "original %" PRIu64 "\nours %" PRIu64 "\nformer %" PRIu64 "\nhad_drop_in %d\n",
              mark->original, mark->ours, mark->former, mark->had_drop_in);
    return file_replace(cgroup_child(LIMITS_DIRECTORY, unit).text, text.data, text.length, 0644);
}

void limit_mark_remove(const char *unit)
{
    unlink(cgroup_child(LIMITS_DIRECTORY, unit).text);
}

int limit_marks_visit(void (*visit)(const char *unit, const LimitMark *mark, void *userdata), void *userdata)
{
    _cleanup_closedir_ DIR *directory = opendir(LIMITS_DIRECTORY);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;

    for (struct dirent *entry; (entry = readdir(directory));) {
        char text[256];
        LimitMark mark = { 0 };
        if (file_read_small(dirfd(directory), entry->d_name, text, sizeof(text)) > 0 &&
            startswith(text, LIMIT_HEADER) && keyed_find(text, "original", &mark.original) &&
            keyed_find(text, "ours", &mark.ours) && keyed_find(text, "former", &mark.former)) {
            mark.had_drop_in = keyed_get(text, "had_drop_in");
            visit(entry->d_name, &mark, userdata);
        }
    }
    return 0;
}

static void existence_note(_unused_ const char *unit, _unused_ const LimitMark *mark, void *userdata)
{
    *(bool *)userdata = true;
}

bool limit_marks_exist(void)
{
    bool exist = false;
    limit_marks_visit(existence_note, &exist);
    return exist;
}
