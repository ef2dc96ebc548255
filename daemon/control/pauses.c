#include "control/pauses.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/state-file.h"
#include "linux/file.h"
#include "policy/policy-file.h"

#define PAUSES_DIRECTORY RUNTIME_DIRECTORY "/paused"

int pause_store(const char *workload, bool paused)
{
    CgroupPath path = cgroup_child(PAUSES_DIRECTORY, workload);
    if (!paused)
        return unlink(path.text) < 0 && errno != ENOENT ? -errno : 0;

    mkdir(PAUSES_DIRECTORY, 0755);
    _cleanup_close_ int fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return fd < 0 ? -errno : 0;
}

bool pause_is_stored(const char *workload)
{
    return access(cgroup_child(PAUSES_DIRECTORY, workload).text, F_OK) == 0;
}

void pauses_prune(void)
{
    _cleanup_closedir_ DIR *directory = opendir(PAUSES_DIRECTORY);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        Text policy = TEXT_FIXED(PATH_MAX);
        text_addf(&policy, POLICY_DIRECTORY "/%s.ini", entry->d_name);
        if (entry->d_type == DT_REG && access(policy.data, F_OK) < 0 && errno == ENOENT)
            unlinkat(dirfd(directory), entry->d_name, 0);
    }
}
