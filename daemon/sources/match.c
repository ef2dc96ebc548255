#include "sources/match.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/proc/cmdline.h"
#include "policy/spelling.h"

/* Bounds the walk up the process tree, which PID reuse could turn into a loop. */
#define ANCESTORS_MAX 256

bool match_takes_unit(const Policy *policy, const char *unit)
{
    if (policy->match.pool)
        return streq(policy->match.pool, unit);

    /* In a unit's name, as in systemctl's globs, a backslash is an ordinary character. */
    STRV_FOREACH(pattern, policy->match.units)
        if (fnmatch(*pattern, unit, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

bool match_takes_container(const Policy *policy, const char *name)
{
    return strv_match(policy->match.containers, name);
}

bool match_lacks_container(const Containers *containers, const char *item)
{
    LIST_FOREACH(container, containers->running)
        if (streq(container->state.name, item))
            return false;
    return !strpbrk(item, "*?[");
}

uid_t user_resolve(const char *name)
{
    char strings[16384];
    struct passwd entry, *found = NULL;
    uint64_t number;
    getpwnam_r(name, &entry, strings, sizeof(strings), &found);
    if (found)
        return found->pw_uid;
    return count_parse(name, &number) == 0 && number < ANY_USER ? (uid_t)number : ANY_USER;
}

int match_user(const Policy *policy, uid_t *ret)
{
    *ret = policy->match.user ? user_resolve(policy->match.user) : ANY_USER;
    return policy->match.user && *ret == ANY_USER ? -ENOENT : 0;
}

static void match_done(Match *match)
{
    free(match->unit);
    free(match->container);
    free(match->command);
}

void matches_done(Matches *matches)
{
    ARRAY_FOREACH(match, matches->items, matches->n)
        match_done(match);
    free(matches->items);
    *matches = (Matches){ 0 };
}

/* Takes ownership of the strings in `match`, even on failure. */
static int matches_add(Matches *matches, Match match)
{
    if ((!match.unit && !match.container && !match.command) ||
        ARRAY_RESERVE(matches->items, matches->capacity, matches->n + 1) < 0) {
        match_done(&match);
        return -ENOMEM;
    }
    matches->items[matches->n++] = match;
    return 0;
}

bool match_fits(const Match *match, const char *command, uid_t uid)
{
    return (uid == ANY_USER || uid == match->uid) && (!command || fnmatch(command, match->command, 0) == 0);
}

int process_ancestors(pid_t pid, Pids *pids)
{
    ProcStat stat;
    for (int n = 0; n < ANCESTORS_MAX && proc_stat_read(pid, &stat) == 0 && stat.ppid > 0; n++) {
        pid = stat.ppid;
        if (pids_add(pids, pid) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Reads the real UID, so that a set-user-ID program counts as its caller's. */
static bool user_read(pid_t pid, uid_t *ret)
{
    char path[32], text[1024];
    uint64_t uid;
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    if (file_read_small(AT_FDCWD, path, text, sizeof(text)) < 0 || !keyed_find(text, "Uid", &uid))
        return false;
    *ret = (uid_t)uid;
    return true;
}

/* Returns false for a kernel thread, which has no command line. */
static bool command_read(pid_t pid, Text *ret)
{
    if (proc_arguments_read(pid, ret) < 0)
        return false;

    arguments_flatten(ret);
    return ret->length > 0;
}

static bool pids_have(const Pids *pids, pid_t pid)
{
    ARRAY_FOREACH(item, pids->items, pids->n)
        if (*item == pid)
            return true;
    return false;
}

/* The path stays the same when an upgrade replaces the file. */
static int program_read(pid_t pid, char ret[static PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    char link[32];
    snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    ssize_t length = readlink(link, ret, PATH_MAX - 1);
    if (length < 0)
        return -errno;

    ret[length] = '\0';
    ssize_t kept = length - (ssize_t)strlen(deleted);
    if (kept > 0 && streq(ret + kept, deleted))
        ret[kept] = '\0';
    return 0;
}

/* Whether it runs the same program as this process. Its name proves nothing, since it can choose that. */
static bool process_is_memgov(pid_t pid)
{
    char ours[PATH_MAX], theirs[PATH_MAX];
    int r = program_read(pid, theirs);
    if (r == 0)
        return program_read(getpid(), ours) == 0 && streq(ours, theirs);

    /* An ordinary user's `check` may not see the daemon's program, so it takes root at its word. */
    ProcStat stat;
    uid_t uid;
    return pid == getpid() || (r == -EACCES && user_read(pid, &uid) && uid == 0 &&
                               proc_stat_read(pid, &stat) == 0 && streq(stat.comm, "memgov"));
}

/* Never match memgov's descendants, or its ancestors: a worker includes every process below it. */
static bool process_is_related_to_memgov(pid_t pid)
{
    _cleanup_(pids_done) Pids ours = { 0 }, chain = { 0 };
    if (pid == 1 || process_ancestors(getpid(), &ours) < 0 || pids_have(&ours, pid) ||
        pids_add(&chain, pid) < 0 || process_ancestors(pid, &chain) < 0)
        return true;

    ARRAY_FOREACH(relative, chain.items, chain.n)
        if (process_is_memgov(*relative))
            return true;
    return false;
}

static int process_add_if_matching(pid_t pid, const char *command, uid_t uid, Matches *matches)
{
    _cleanup_(text_done) Text line = { 0 };
    Match match = { .pid = pid };
    ProcStat stat;
    if (!user_read(pid, &match.uid) || !match_fits(&match, NULL, uid) || proc_stat_read(pid, &stat) < 0 ||
        !command_read(pid, &line))
        return 0;

    match.command = line.data;
    if (!match_fits(&match, command, uid) || process_is_related_to_memgov(pid))
        return 0;
    match.command = strdup(line.data);
    match.start_ticks = stat.start_ticks;
    return matches_add(matches, match);
}

int match_pid_file(const PidFile *file, ProcStat *ret, PidFileFault *fault)
{
    int r = pid_file_verify(file, ret, fault);
    if (r < 0 || !process_is_related_to_memgov(file->pid))
        return r;

    *fault = (PidFileFault){ "it names memgov, or a process above or below it", "correct match.pid_file" };
    return -EPERM;
}

int match_list_pid_file(const char *path, Matches *ret, PidFileFault *fault)
{
    PidFile file;
    ProcStat stat;
    int r = pid_file_read(path, &file, fault);
    if (r >= 0)
        r = match_pid_file(&file, &stat, fault);
    if (r < 0)
        return r == -ESRCH ? 0 : r;

    r = process_add_if_matching(file.pid, NULL, ANY_USER, ret);
    *fault = (PidFileFault){ strerror(-r), "try again" };
    return r;
}

static int match_compare(const void *a, const void *b)
{
    const Match *x = a, *y = b;
    if (x->unit && y->unit)
        return strverscmp(x->unit, y->unit);
    if (x->container && y->container)
        return strverscmp(x->container, y->container);
    if (x->start_ticks != y->start_ticks)
        return x->start_ticks < y->start_ticks ? -1 : 1;
    return (x->pid > y->pid) - (x->pid < y->pid);
}

static void matches_sort(Matches *matches)
{
    if (matches->n > 0)
        qsort(matches->items, matches->n, sizeof(Match), match_compare);
}

int match_processes(const char *command, uid_t uid, const Pids *pids, Matches *ret)
{
    _cleanup_(pids_done) Pids all = { 0 };
    int r = pids ? 0 : proc_list(&all);
    pids = pids ? pids : &all;

    ARRAY_FOREACH(pid, pids->items, pids->n)
        r = r < 0 ? r : process_add_if_matching(*pid, command, uid, ret);
    matches_sort(ret);
    return r;
}

static bool matches_have_ancestor(const Matches *matches, pid_t pid)
{
    _cleanup_(pids_done) Pids ancestors = { 0 };
    process_ancestors(pid, &ancestors);
    ARRAY_FOREACH(match, matches->items, matches->n)
        if (pids_have(&ancestors, match->pid))
            return true;
    return false;
}

static int processes_list(const Policy *policy, Matches *ret)
{
    _cleanup_(matches_done) Matches all = { 0 };
    uid_t uid;
    int r = match_user(policy, &uid);
    if (r >= 0)
        r = match_processes(policy->match.command, uid, NULL, &all);

    ARRAY_FOREACH(match, all.items, all.n) {
        if (r >= 0 && !matches_have_ancestor(ret, match->pid)) {
            r = matches_add(ret, *match);
            match->command = NULL;
        }
    }
    return r;
}

typedef struct Listing {
    Matches *matches;
    int error;
} Listing;

static void unit_visit(const char *unit, UnitState state, void *userdata)
{
    Listing *listing = userdata;
    ARRAY_FOREACH(match, listing->matches->items, listing->matches->n)
        if (streq(match->unit, unit))
            return;
    if (state == UNIT_UP && !streq(unit, "memgov.service") &&
        matches_add(listing->matches, (Match){ .unit = strdup(unit) }) < 0)
        listing->error = -ENOMEM;
}

static int listing_add(Listing *listing, sd_bus *connection, char **patterns,
                       int (*request_new)(sd_bus *, sd_bus_message **, char **))
{
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *request = NULL, *reply = NULL;
    int r = request_new(connection, &request, patterns);
    if (r >= 0)
        r = sd_bus_call(connection, request, 0, NULL, &reply);
    return r < 0 ? r : units_reply_visit(reply, unit_visit, listing);
}

static int units_list(const Policy *policy, Matches *ret)
{
    _cleanup_(sd_bus_close_unrefp) sd_bus *connection = NULL;
    char *pool[] = { policy->match.pool, NULL }, **patterns = policy->match.pool ? pool : policy->match.units;
    Listing listing = { .matches = ret };

    int r = sd_bus_open_system(&connection);
    if (r >= 0)
        r = listing_add(&listing, connection, patterns, units_request_by_patterns);
    if (r >= 0)
        r = listing_add(&listing, connection, patterns, units_request_by_names);
    matches_sort(ret);

    /* Callers take -ENOENT for an unknown user. Here it means that the D-Bus socket is missing. */
    if (r == -ENOENT)
        return -ECONNREFUSED;
    return r < 0 ? r : listing.error;
}

static void unknown_container_format(const Containers *containers, const char *name, Text *out)
{
    Guess guess = { .typed = name };
    LIST_FOREACH(container, containers->running)
        guess_offer(&guess, container->state.name);

    text_addf(out, "no container named '%s' is running", name);
    if (!guess_format(&guess, out) && podman_lacks_socket(containers))
        text_add(out, "; if it is Podman's: " FIX_PODMAN_SOCKET);
}

int match_containers(const Policy *policy, Matches *ret, Text *cause)
{
    _cleanup_(containers_done) Containers containers = { 0 };
    int r = containers_list(&containers);
    LIST_FOREACH(container, containers.running)
        if (r == 0 && match_takes_container(policy, container->state.name))
            r = matches_add(ret, (Match){ .container = strdup(container->state.name) });
    matches_sort(ret);
    if (r < 0) {
        text_addf(cause, "cannot list the containers: %s", strerror(-r));
        return r;
    }

    const char *fix = containers_fault(&containers, cause);
    if (fix) {
        text_addf(cause, "; %s", fix);
        return -ECONNREFUSED;
    }
    STRV_FOREACH(name, policy->match.containers) {
        if (match_lacks_container(&containers, *name)) {
            unknown_container_format(&containers, *name, cause);
            return -ESRCH;
        }
    }
    return 0;
}

int match_list(const Policy *policy, Matches *ret)
{
    if (!policy_has_match(policy))
        return 0;
    if (policy->match.containers)
        return match_containers(policy, ret, &TEXT_FIXED(512));
    return match_is_by_process(policy) ? processes_list(policy, ret) : units_list(policy, ret);
}
