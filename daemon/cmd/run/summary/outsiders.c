#include "cmd/run/summary/outsiders.h"

#include <fnmatch.h>

#include "linux/proc/cmdline.h"

#define NAMED_MAX 3
/* A client that only prints its version is gone by then. */
#define CLIENT_WORKS_USEC MSEC(300)

/* A socket does not tell where the work is done: Docker's is done by none of the processes at its ends. */
static const struct {
    const char *client; /* a pattern for the program's name, a blank, and its command line */
    const char *server; /* the same; NULL if it is always outside */
    const char *what;
} servers[] = {
    { "sccache *sccache ?*", "sccache *sccache", "sccache's server" },
    { "java *-Dorg.gradle.appname=*", "java *org.gradle.launcher.daemon.*", "Gradle's daemon" },
    { "bazel* *bazel* ?*", "java bazel(*", "Bazel's server" },
    { "mvnd *", "java *org.mvndaemon.mvnd.*", "Maven's daemon" },
    { "docker* *docker* ?*", NULL, "Docker's engine" },
};

static bool command_matches(const char *pattern, const char *name, const char *command)
{
    _cleanup_(text_done) Text text = { 0 };
    text_addf(&text, "%s %s", name, command);
    return fnmatch(pattern, text_string(&text), 0) == 0;
}

static bool process_matches(const Process *process, const char *pattern)
{
    return process->command && pattern[0] == process->name[0] &&
           command_matches(pattern, process->name, process->command);
}

void outsiders_sample(Outsiders *outsiders, const Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            for (size_t i = 0; i < ELEMENTSOF(servers); i++)
                if (!(outsiders->clients & 1U << i) &&
                    tree_now(tree) >= process->born_usec + CLIENT_WORKS_USEC &&
                    process_matches(process, servers[i].client))
                    outsiders->clients |= 1U << i;
}

/* Returns its PID, or 0 if there is none or it is the command's own. The event loop has ended, so this may
 * block. */
static pid_t server_find(const Tree *tree, const char *pattern)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    pid_t found = 0;
    proc_list(&pids);

    ARRAY_FOREACH(pid, pids.items, pids.n) {
        _cleanup_(text_done) Text arguments = { 0 };
        ProcStat stat;
        if (proc_stat_read(*pid, &stat) < 0 || stat.comm[0] != pattern[0] ||
            proc_arguments_read(*pid, &arguments) < 0)
            continue;

        arguments_flatten(&arguments);
        if (!command_matches(pattern, stat.comm, text_string(&arguments)))
            continue;
        if (tree_find(tree, *pid))
            return 0;
        found = *pid;
    }
    return found;
}

static void servers_report(const Outsiders *outsiders, const Tree *tree)
{
    for (size_t i = 0; i < ELEMENTSOF(servers); i++) {
        bool was_called = outsiders->clients & 1U << i;
        pid_t pid = was_called && servers[i].server ? server_find(tree, servers[i].server) : 0;
        if (!was_called || (servers[i].server && pid == 0))
            continue;

        Text text = TEXT_FIXED(512);
        text_add(&text, servers[i].what);
        if (pid > 0)
            text_addf(&text, " (pid %d)", pid);
        text_addf(&text,
                  " worked for this run from outside it, so that memory was neither counted nor limited. %s",
                  pid > 0 ? "Stop it first, and the run starts one of its own"
                          : "Give containers limits of their own");
        workload_report(tree->workload,
                        &(Decision){ ACTION_WARN, REASON_OUTSIDE_SERVER, .pid = pid, .detail = text.data },
                        NULL);
    }
}

static void leftovers_report(const Tree *tree)
{
    const Process *heaviest[NAMED_MAX] = { 0 };
    unsigned n = 0;
    uint64_t weight = 0;
    LIST_FOREACH(branch, tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            if (!process->known || process_is_exiting(process) || branch->killed)
                continue;

            n++;
            weight += process->weight;
            const Process *offered = process;
            ARRAY_FOREACH(place, heaviest, NAMED_MAX) {
                const Process *there = *place;
                if (offered && (!there || offered->weight > there->weight)) {
                    *place = offered;
                    offered = there;
                }
            }
        }
    }
    if (n == 0)
        return;

    Text text = TEXT_FIXED(512);
    text_add(&text, "left running, and no longer governed:");
    for (size_t i = 0; i < MIN(n, NAMED_MAX); i++)
        text_addf(&text, "%s %s (pid %d, %s)", i > 0 ? "," : "", heaviest[i]->name, heaviest[i]->pid,
                  format_size(heaviest[i]->weight).text);
    if (n > NAMED_MAX)
        text_addf(&text, " and %u more", n - NAMED_MAX);

    Decision decision = { ACTION_WARN, REASON_LEFT_RUNNING, .bytes = weight, .to = n, .detail = text.data };
    workload_report(tree->workload, &decision, NULL);
}

void outsiders_report(const Outsiders *outsiders, const Tree *tree)
{
    servers_report(outsiders, tree);
    leftovers_report(tree);
}
