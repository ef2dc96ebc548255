#include "cmd/service/priority/oom-score.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/state-file.h"
#include "linux/file.h"
#include "sources/match.h"

#define SCORES_DIRECTORY RUNTIME_DIRECTORY "/oom-scores"
#define HEADER "memgov-oom-scores 1\n"
#define NEVER_KILLED (-1000)

static int score_read(pid_t pid, int *ret)
{
    char text[16] = "";
    int r = file_read_small(AT_FDCWD, proc_path(pid, "oom_score_adj").text, text, sizeof(text));
    *ret = (int)strtol(text, NULL, 10);
    return r;
}

static int score_write(pid_t pid, int value)
{
    int r = file_write_small(AT_FDCWD, proc_path(pid, "oom_score_adj").text, short_text("%d", value).text);
    return r == -ENOENT || r == -ESRCH ? 0 : r;
}

/* For a ScoredProcess too, which begins with its PID. */
static int pid_compare(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static const ScoredProcess *scored_find(const OomScores *scores, pid_t pid)
{
    ProcStat stat;
    const ScoredProcess *found =
        scores->n > 0 ? bsearch(&pid, scores->items, scores->n, sizeof(ScoredProcess), pid_compare) : NULL;
    return found && proc_stat_read(pid, &stat) == 0 && stat.start_ticks == found->start_ticks ? found : NULL;
}

/* The process itself, or the nearest ancestor from which it may have inherited the value. */
static const ScoredProcess *origin_find(const OomScores *scores, pid_t pid)
{
    _cleanup_(pids_done) Pids chain = { 0 };
    if (pids_add(&chain, pid) == 0)
        process_ancestors(pid, &chain);
    ARRAY_FOREACH(relative, chain.items, chain.n) {
        const ScoredProcess *found = scored_find(scores, *relative);
        if (found)
            return found;
    }
    return NULL;
}

static int mark_store(const OomScores *scores, const char *workload)
{
    _cleanup_(text_done) Text text = { 0 };
    text_addf(&text, HEADER "%d\n", scores->value);
    ARRAY_FOREACH(process, scores->items, scores->n)
        text_addf(&text, "%d %" PRIu64 " %d\n", process->pid, process->start_ticks, process->original);

    mkdir(SCORES_DIRECTORY, 0755);
    return text.cut
               ? -ENOMEM
               : file_replace(cgroup_child(SCORES_DIRECTORY, workload).text, text.data, text.length, 0644);
}

/* Returns false for one that is gone, or that somebody has put out of the OOM killer's reach. */
static bool process_note(const OomScores *before, pid_t pid, ScoredProcess *ret)
{
    ProcStat stat;
    *ret = (ScoredProcess){ .pid = pid };
    if (proc_stat_read(pid, &stat) < 0 || score_read(pid, &ret->original) < 0 ||
        ret->original == NEVER_KILLED)
        return false;

    /* An orphan has inherited the value too, from a parent that can no longer be told. */
    const ScoredProcess *origin = ret->original == before->value ? origin_find(before, pid) : NULL;
    if (ret->original == before->value && before->n > 0)
        ret->original = (origin ? origin : before->items)->original;
    ret->start_ticks = stat.start_ticks;
    return true;
}

int oom_scores_set(OomScores *scores, const char *workload, Pids *pids, int value)
{
    _cleanup_free_ ScoredProcess *items = calloc(pids->n + 1, sizeof(ScoredProcess));
    _cleanup_(pids_done) Pids added = { 0 };
    OomScores next = { value, items, 0 };
    if (!items)
        return -ENOMEM;

    if (pids->n > 0)
        qsort(pids->items, pids->n, sizeof(pid_t), pid_compare);
    ARRAY_FOREACH(pid, pids->items, pids->n) {
        const ScoredProcess *known = scored_find(scores, *pid);
        if (known)
            items[next.n++] = *known;
        else if (process_note(scores, *pid, &items[next.n]) && pids_add(&added, *pid) == 0)
            next.n++;
    }
    if (added.n == 0)
        return 0;

    int r = mark_store(&next, workload);
    if (r < 0)
        return r;
    free(scores->items);
    *scores = (OomScores){ value, TAKE_PTR(items), next.n };
    ARRAY_FOREACH(pid, added.items, added.n) {
        int written = score_write(*pid, value);
        r = MIN(r, written);
    }
    return r;
}

void oom_scores_restore(OomScores *scores, const char *workload)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    if (scores->n > 0)
        proc_list(&pids);

    ARRAY_FOREACH(pid, pids.items, pids.n) {
        int present;
        const ScoredProcess *origin =
            score_read(*pid, &present) > 0 && present == scores->value ? origin_find(scores, *pid) : NULL;
        if (origin)
            score_write(*pid, origin->original);
    }
    unlink(cgroup_child(SCORES_DIRECTORY, workload).text);
    free(scores->items);
    *scores = (OomScores){ 0 };
}

static void mark_parse(const char *text, OomScores *ret)
{
    const char *body = startswith(text, HEADER);
    char *at;
    size_t capacity = 0;
    if (!body)
        return;

    ret->value = (int)strtol(body, &at, 10);
    for (pid_t pid;
         (pid = (pid_t)strtol(at, &at, 10)) > 0 && ARRAY_RESERVE(ret->items, capacity, ret->n + 1) == 0;) {
        uint64_t start_ticks = strtoull(at, &at, 10);
        ret->items[ret->n++] = (ScoredProcess){ pid, start_ticks, (int)strtol(at, &at, 10) };
    }
}

void oom_scores_release(void)
{
    _cleanup_closedir_ DIR *directory = opendir(SCORES_DIRECTORY);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        _cleanup_(text_done) Text text = { 0 };
        OomScores scores = { 0 };
        if (file_read_all(dirfd(directory), entry->d_name, MIB(64), &text) < 0)
            continue;
        mark_parse(text_string(&text), &scores);
        oom_scores_restore(&scores, entry->d_name);
    }
}
