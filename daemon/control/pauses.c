#include "control/pauses.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/state-file.h"
#include "linux/file.h"
#include "linux/proc/parse.h"
#include "policy/policy-file.h"

#define PAUSES_DIRECTORY RUNTIME_DIRECTORY "/paused"

int pause_store(const char *workload, const Governor *governor)
{
    Text text = TEXT_FIXED(128);
    text_addf(&text, "usec %" PRIu64 "\n", now_usec());
    if (governor->want.max != UNLIMITED)
        text_addf(&text, "max %" PRIu64 "\n", governor->want.max);
    if (governor->policy->workers.max != UNLIMITED)
        text_addf(&text, "worker_max %" PRIu64 "\n", governor->policy->workers.max);

    mkdir(PAUSES_DIRECTORY, 0755);
    return file_replace(cgroup_child(PAUSES_DIRECTORY, workload).text, text.data, text.length, 0644);
}

int pause_remove(const char *workload)
{
    return unlink(cgroup_child(PAUSES_DIRECTORY, workload).text) < 0 && errno != ENOENT ? -errno : 0;
}

static uint64_t limit_get(const char *text, const char *key)
{
    uint64_t bytes;
    return keyed_find(text, key, &bytes) ? bytes : UNLIMITED;
}

/* Earlier releases left the file empty. */
bool pause_load(const char *workload, PausedLimits *ret)
{
    char text[128];
    if (file_read_small(AT_FDCWD, cgroup_child(PAUSES_DIRECTORY, workload).text, text, sizeof(text)) < 0)
        return false;

    *ret = (PausedLimits){ keyed_get(text, "usec"), limit_get(text, "max"), limit_get(text, "worker_max") };
    return true;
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
