#include "linux/proc/parse.h"

#include <ctype.h>
#include <inttypes.h>

#define PF_FORKNOEXEC 0x40

#define STACK_PER_TASK KIB(16)
#define TABLES_PER_TASK KIB(128)
#define MAPPED_PER_TABLE_BYTE 512

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PPID = 4,
    STAT_PGRP = 5,
    STAT_SESSION = 6,
    STAT_FLAGS = 9,
    STAT_MINFLT = 10,
    STAT_MAJFLT = 12,
    STAT_UTIME = 14,
    STAT_CSTIME = 17,
    STAT_THREADS = 20,
    STAT_STARTTIME = 22,
    STAT_RSS = 24,
};

int proc_stat_parse(const char *text, ProcStat *ret)
{
    /* The name may hold anything, parentheses included. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return -EBADMSG;

    uint64_t fields[STAT_RSS + 1] = { 0 };
    const char *p = close + 3;
    for (size_t i = STAT_PPID; i <= STAT_RSS; i++) {
        char *end;
        fields[i] = strtoull(p, &end, 10);
        if (end == p)
            return -EBADMSG;
        p = end;
    }

    bool zombie = close[2] == 'Z' || close[2] == 'X';
    *ret = (ProcStat){
        .ppid = (pid_t)(fields[STAT_PPID] & INT32_MAX),
        .pgrp = (pid_t)(fields[STAT_PGRP] & INT32_MAX),
        .session = (pid_t)(fields[STAT_SESSION] & INT32_MAX),
        .dead = zombie && fields[STAT_THREADS] <= 1,
        .zombie = zombie,
        .runnable = close[2] == 'R',
        .forked = fields[STAT_FLAGS] & PF_FORKNOEXEC,
        .n_threads = (unsigned)(fields[STAT_THREADS] & INT32_MAX),
        .faults = fields[STAT_MINFLT] + fields[STAT_MAJFLT],
        .start_ticks = fields[STAT_STARTTIME],
        .rss_pages = fields[STAT_RSS],
    };
    for (size_t i = STAT_UTIME; i <= STAT_CSTIME; i++)
        ret->cpu_ticks += fields[i];
    memcpy(ret->comm, open + 1, MIN((size_t)(close - open - 1), sizeof(ret->comm) - 1));
    return 0;
}

static const char *line_next(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

bool keyed_find(const char *text, const char *key, uint64_t *ret)
{
    for (const char *p = strstr(text, key); p; p = strstr(p + 1, key)) {
        const char *value = p + strlen(key);
        if ((p > text && p[-1] != '\n') || (*value != ' ' && *value != ':'))
            continue;

        char *end;
        *ret = strtoull(value + 1, &end, 10);
        if (startswith(end, " kB"))
            *ret = KIB(*ret);
        return end != value + 1;
    }
    return false;
}

uint64_t keyed_get(const char *text, const char *key)
{
    uint64_t value;
    return keyed_find(text, key, &value) ? value : 0;
}

int limit_parse(const char *text, uint64_t *ret)
{
    if (!startswith(text, "max") && !isdigit((unsigned char)*text))
        return -EBADMSG;

    *ret = *text == 'm' ? UNLIMITED : strtoull(text, NULL, 10);
    return 0;
}

ShortText limit_text(uint64_t bytes)
{
    return bytes == UNLIMITED ? (ShortText){ "max" } : short_text("%" PRIu64, bytes);
}

int pressure_parse(const char *text, uint64_t *ret_usec)
{
    const char *total = startswith(text, "some ") ? strstr(text, "total=") : NULL;
    if (!total)
        return -EBADMSG;

    *ret_usec = strtoull(total + strlen("total="), NULL, 10);
    return 0;
}

/* Each task may have page tables for all of the cgroup's memory. Only more than that is a fault of its own.
 */
static uint64_t excess_page_tables(const char *text)
{
    uint64_t mapped = more_by(keyed_get(text, "anon"), keyed_get(text, "file"));
    uint64_t n_tasks = keyed_get(text, "kernel_stack") / STACK_PER_TASK + 1;
    return less_by(keyed_get(text, "pagetables"),
                   n_tasks * (TABLES_PER_TASK + mapped / MAPPED_PER_TABLE_BYTE));
}

/*
 * Pipe buffers have no key of their own, and show only in "kernel", from Linux 5.18. Of that total, "zswap"
 * counts as swap already, and "percpu" is mostly the cost of the cgroups below.
 */
static uint64_t kernel_memory(const char *text)
{
    uint64_t named = keyed_get(text, "slab_unreclaimable") + keyed_get(text, "kernel_stack");
    uint64_t left_out = keyed_get(text, "slab_reclaimable") + keyed_get(text, "pagetables") +
                        keyed_get(text, "zswap") + keyed_get(text, "percpu");
    return MAX(less_by(keyed_get(text, "kernel"), left_out), named) + keyed_get(text, "sock") +
           excess_page_tables(text);
}

void memory_stat_parse(const char *text, MemoryStat *ret)
{
    uint64_t anonymous = keyed_get(text, "anon"), shared = keyed_get(text, "shmem");
    uint64_t files = less_by(keyed_get(text, "file"), shared);

    /* MADV_FREE moves pages to the lists of file pages, but they stay in "anon". */
    uint64_t listed = more_by(keyed_get(text, "inactive_file"), keyed_get(text, "active_file"));
    uint64_t lazy = MIN(less_by(listed, files), anonymous);
    *ret = (MemoryStat){
        .anonymous = anonymous - lazy,
        .shared = shared,
        .kernel = kernel_memory(text),
        .lazy = lazy,
        .cache = more_by(more_by(files, lazy), keyed_get(text, "slab_reclaimable")),
        .swap_cached = keyed_get(text, "swapcached"),
        .refaults = keyed_get(text, "workingset_refault_file"),
    };
}

static bool list_has(const char *list, size_t length, const char *word)
{
    for (const char *end = list + length; list <= end;) {
        size_t n = strcspn(list, ",:");
        if (n == strlen(word) && strncmp(list, word, n) == 0)
            return true;
        list += n + 1;
    }
    return false;
}

int cgroup_path_parse(const char *text, const char *controller, char *ret, size_t size)
{
    for (const char *line = text; line && *line; line = line_next(line)) {
        const char *list = line + strcspn(line, ":\n");
        if (*list++ != ':')
            continue;
        size_t list_length = strcspn(list, ":\n");
        if (list[list_length] != ':' || !list_has(list, list_length, controller))
            continue;

        const char *path = list + list_length + 1;
        size_t length = strcspn(path, "\n");
        if (length >= size)
            return -ENAMETOOLONG;
        memcpy(ret, path, length);
        ret[length] = '\0';
        return 0;
    }
    return -ENOENT;
}

#define BLANKS " \n"

bool column_next(const char **at, uint64_t *ret)
{
    const char *word = *at + strspn(*at, BLANKS);
    *at = word + strcspn(word, BLANKS);
    *ret = strtoull(word, NULL, 10);
    return *at > word;
}

uint64_t column_get(const char *text, size_t index)
{
    uint64_t value;
    while (column_next(&text, &value))
        if (index-- == 0)
            return value;
    return 0;
}

/* Reads one number of a line whose columns are set off by tabs or blanks. It may be cut short at the very
 * end. */
static bool id_next(const char **at, uint32_t *ret)
{
    const char *word = *at + strspn(*at, " \t");
    size_t length = strspn(word, "0123456789");
    if (length == 0 || !word[length])
        return false;

    /* To setresuid(), the highest number means "stay root". */
    unsigned long long id = strtoull(word, NULL, 10);
    *ret = (uint32_t)id;
    *at = word + length;
    return id < UINT32_MAX;
}

static bool effective_id_find(const char *status, const char *key, uint32_t *ret)
{
    const char *at = strstr(status, key);
    if (!at)
        return false;

    uint32_t real;
    at += strlen(key);
    return id_next(&at, &real) && id_next(&at, ret);
}

int credentials_parse(const char *status, Credentials *ret)
{
    static const char key[] = "\nGroups:";
    const char *at = strstr(status, key);
    if (!at || !effective_id_find(status, "\nUid:", &ret->uid) ||
        !effective_id_find(status, "\nGid:", &ret->gid))
        return -EBADMSG;

    at += strlen(key);
    ret->n_groups = 0;
    while (ret->n_groups < CREDENTIALS_GROUPS_MAX && id_next(&at, &ret->groups[ret->n_groups]))
        ret->n_groups++;
    return 0;
}

bool signal_mask_has(const char *status, const char *key, int signal)
{
    const char *line = strstr(status, key);
    return line && (strtoull(line + strlen(key), NULL, 16) >> (signal - 1) & 1);
}
