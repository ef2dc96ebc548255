#include "system/marks.h"

#include <sys/stat.h>
#include <unistd.h>

#include "system/file.h"

#define MARKS_DIRECTORY RUNTIME_DIRECTORY "/cgroups"
#define MARK_HEADER "memgov-cgroup 1\n"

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
