/*
 * A tree of processes, divided into a leader and workers. The sources for a pool, for adopted processes and
 * for `run` each embed one, and make their Source table from the tree_ functions below.
 */
#pragma once

#include "base/string-pool.h"
#include "sources/tree/backend.h"
#include "sources/tree/family.h"
#include "sources/tree/lazy-free.h"
#include "sources/tree/oom-victim.h"
#include "sources/tree/process.h"

typedef struct WorkerCgroup WorkerCgroup;

typedef struct SurveyTask SurveyTask;

/* The search for a master among a branch's processes. */
typedef struct Survey {
    bool is_reading;
    SurveyTask *result; /* read, and not yet judged; or NULL */
    uint64_t started_usec, concluded_usec;
    Verdict verdict;
    bool has_young_fork;

    unsigned n_processes_max;
    uint64_t due_usec, pause_usec; /* of the next survey that no recycle asks for; or 0 */
} Survey;

/* What a job waits for, and who waits for it. */
typedef struct Probe {
    uint64_t usec; /* when the last was started */
    bool is_reading;
    bool is_blocked, has_peer, listens;
} Probe;

/* A worker's processes, or the leader's. */
struct Branch {
    Member member;
    Branch *next, *prev;
    Tree *tree;
    Branch *base; /* holds the launchers above it: the leader or a command, each of which is its own */

    Process *processes;
    Process *top;              /* NULL once it has exited */
    sd_event_source *top_exit; /* on its pidfd, which also allows signals at the open-file limit */
    WorkerCgroup *cgroup;      /* the cgroup back end's; or NULL */
    char *home; /* the cgroup that its processes may be taken from, if it was adopted; or NULL */

    bool late;      /* its cgroup's figures miss something, as after a late move, so /proc is read too */
    bool whole;     /* it stays one worker, even if it contains launchers */
    bool dissolved; /* it turned out to be a launcher, and so was never a worker */
    bool killed;
    uint64_t ran_usec; /* the step that last found one of its processes to have run */
    Survey survey;
    Probe probe;

    LazyCheck lazy_check;

    OomVictim *oom_victim; /* NULL until one of its processes exits, which in most workers none does */
    RecentPeak peak;       /* of its cgroup's weight */
    uint64_t n_oom_kills;  /* in all */
    uint64_t oom_usec;     /* since when a counted kill has lacked a known victim, or 0 */
};

struct Tree {
    Workload *workload;
    const Backend *backend;
    void *backend_data;
    Psi psi;

    Map processes;      /* by PID */
    StringPool strings; /* the workers of a pool mostly have the same command line */
    unsigned n_reads;   /* of command lines, under way */
    Branch *branches;
    Branch *leader; /* NULL while nothing is attached */
    pid_t master;   /* the launcher that last forked a worker */

    bool detailed;      /* weigh every process, on either back end */
    bool unit_stopping; /* systemd is about to remove the cgroups, so tree_detach() need not */
    bool may_stop;      /* SIGSTOP is safe, since the guardian is sure to outlive memgov */
    bool has_commands;  /* each start of the command has a branch, and the leader has no process */
    bool keeps_orphans; /* memgov is their subreaper */

    /* Workers that were gone again within moments, as where a server forks for each connection. */
    unsigned n_brief;
    uint64_t brief_usec; /* since when they are counted */
    uint64_t churn_until_usec;

    bool changed;          /* something has happened since it was last measured */
    bool unsorted;         /* a name or a launcher is new */
    bool rescan;           /* process events were lost, or cannot be trusted */
    bool adopting;         /* there are descendants outside the cgroups */
    uint64_t ran_usec;     /* the step that last found a process to have run */
    size_t n_asleep;       /* processes that had not run between the last two measurements */
    uint64_t audited_usec; /* the last step that did not rely on the kernel's events */
    uint64_t scanned_usec;
    uint64_t swap_free, swap_usec; /* of the host, when sleeping processes were last read for its sake */
    uint64_t shared_mapped;        /* by its processes at the last measurement, summed */
    pid_t scanned_last_pid;
    Pids foreign_pids; /* sorted: the other processes that the last scan of /proc saw */
    Map inherited;     /* by PID: the children that memgov had before the command, and their descendants */
    LazyCheck lazy_check_early, lazy_check; /* of the use, against the budget */

    /* Called just before an exited process is freed; or NULL. */
    void (*process_gone)(Tree *tree, const Process *process);
};

/* A process that a scan found. */
typedef struct NewProcess {
    pid_t pid;
    ProcStat stat;
    WorkerCgroup *cgroup; /* that it was found in; NULL if it was found in /proc */
    bool added;
} NewProcess;

struct NewProcesses {
    NewProcess *items;
    size_t n, capacity;
};

/* The entries of a Source that are the same for every tree. */
#define TREE_SOURCE_COMMON TREE_SOURCE_BASE, .signal = tree_signal
#define TREE_SOURCE_BASE                                                                                 \
    .reconcile = tree_reconcile, .member_pids = tree_member_pids, .pressure_scope = tree_pressure_scope, \
    .policy_changed = tree_policy_changed, .find_pid = tree_find_pid

void tree_observe(Workload *workload, bool measure_all);
void tree_reconcile(Workload *workload);
int tree_signal(Workload *workload, Member *member, Reach reach, Outcome *outcome);
int tree_member_pids(Member *member, Pids *pids);
PressureScope tree_pressure_scope(const Workload *workload);
void tree_on_proc_event(Workload *workload, const ProcEvent *proc_event);
void tree_policy_changed(Workload *workload);
Member *tree_find_pid(const Workload *workload, pid_t pid);
void branch_free(Member *member);

/* Gives the workload this source, with the empty tree as its source_data. */
void tree_init(Tree *tree, Workload *workload, const Source *source);

/* Only for the source's own workload. */
static inline Tree *tree_of(const Workload *workload)
{
    return workload->source_data;
}

static inline Branch *branch_of(Member *member)
{
    return CONTAINER_OF(member, Branch, member);
}

static inline Process *tree_find(const Tree *tree, pid_t pid)
{
    return map_get(&tree->processes, (uint64_t)pid);
}

/* Whether its processes descend from one that was started, rather than having been adopted one by one. */
static inline bool tree_is_one_family(const Tree *tree)
{
    return tree->leader->member.worker.pid > 0 || tree->has_commands;
}

/* Whether this is the process that was started, and memgov has not told it to exit. */
static inline bool process_is_command(const Process *process)
{
    const Branch *branch = process->branch;
    return process == branch->top && branch == branch->base && !worker_was_told(&branch->member.worker);
}

static inline uint64_t tree_now(const Tree *tree)
{
    return tree->workload->governor.sample.now_usec;
}

/* How long it may take to notice what others have done to a sleeping process, as khugepaged does. */
#define SLEEP_USEC SECONDS(30)

/* The same where there is no sign of that. It grows with the tree, so that the cost does not. */
static inline uint64_t tree_sleep_max_usec(const Tree *tree)
{
    return MAX(SLEEP_USEC, SECONDS(tree->processes.n));
}

/*
 * Moving a process between cgroups holds up every fork on the host, and a step costs more than a brief worker
 * does. So while workers come and go fast, each is left alone for its first CHURN_WAIT_USEC.
 */
#define CHURN_WAIT_USEC MSEC(500)

static inline bool tree_churns(const Tree *tree)
{
    return tree_now(tree) < tree->churn_until_usec;
}

/*
 * Starts to govern a leader and its descendants; with a leader of 0, whatever tree_adopt() is given.
 * `cgroup` is the workload's, from subtree_build(); the proc back end ignores it.
 */
int tree_attach(Tree *tree, pid_t leader, const Backend *backend, const char *cgroup);
/* Removes all members, lifts their limits, and removes the cgroups. */
void tree_detach(Tree *tree);

/* Has the guardian undo a change if memgov hangs. Returns whether it has done so since the last call. */
bool tree_guard(Tree *tree, int undo_id, bool frozen);

/* Asks for a step that measures the tree within `usec`. */
void tree_measure_again(Tree *tree, uint64_t usec);

/* The functions of discover.c and roles.c must not be called while decisions are being applied. */

/* discover.c: makes a foreign process, with its descendants, a worker. */
int tree_adopt(Tree *tree, pid_t pid);
/* Finds the processes that no event reported: with `rescan` all, or else the forks of those that have run. */
void tree_scan(Tree *tree);
/* For back ends: these add to the list one process, or all in /proc that the tree has not seen. */
int new_process_note(NewProcesses *list, pid_t pid, WorkerCgroup *cgroup);
int tree_scan_proc(Tree *tree, NewProcesses *list);
/* By age, so that parents come first. */
void new_processes_sort(NewProcesses *list);

/* place.c: moves adopted processes back to the cgroup that they came from, if it is still there. */
void tree_move_home(Tree *tree);

/* commands.c: adds one start of a command that is restarted. Attach the tree with no leader first. */
int tree_add_command(Tree *tree, pid_t pid, Branch **ret);
/* The command that a process with no known parent is taken to descend from, or NULL. */
Branch *command_of_orphan(const Tree *tree, const ProcStat *stat);
/* Makes the workers of each command that is ending part of it again. */
void commands_gather(Tree *tree);

/* inherited.c: call this before memgov has started any child. */
void inherited_find(Tree *tree);
void inherited_on_proc_event(Tree *tree, const ProcEvent *proc_event);
/* The list must be sorted. */
void inherited_on_scan(Tree *tree, const NewProcesses *list);
bool inherited_has(const Tree *tree, pid_t pid);

/* backend-proc.c: adds up the weights of a branch's processes. */
void branch_weigh(Branch *branch, WorkerSample *sample);

/* roles.c: makes workers and launchers of the processes whose names have become known. */
void tree_sort(Tree *tree);
/* Makes a process and its ancestors launchers, so that each child is a worker. */
void tree_promote(Tree *tree, Process *process);

/* Gives a worker's processes to its base, from where tree_sort() divides them anew. */
void branch_dissolve(Branch *branch);

/* The process that forked it, and the one whose output it reads, if they are still in the tree. */
Process *process_parent(const Process *process);
Process *process_feeder(const Process *process);
/* The launcher that takes the signals to resize the pool, or NULL. */
Process *tree_master(const Tree *tree);

/* masters.c: promotes the masters that surveys have found. */
void masters_promote(Tree *tree);
/* Sets each worker's role, and starts the surveys that are due. */
void masters_watch(Tree *tree);
/* After the core's step, starts the surveys that a recycle waits for. */
void masters_check(Tree *tree);

/* jobs.c: where the workers are jobs, joins pipelines, and promotes daemons and whatever fans out. */
void jobs_arrange(Tree *tree);
/* Names a job by the program that holds its memory, and by the file that it works on. */
void job_identify(Branch *branch);

/* job-probe.c: fills in what the last probe found, and starts another if the core wants one. */
void job_probe(Branch *branch, WorkerSample *sample);

/* branch.c */
Branch *branch_new(Tree *tree);
void branch_set_top(Branch *branch, Process *process);
/* `stat` may be NULL, if it is yet to be read. */
Process *branch_add(Branch *branch, pid_t pid, pid_t parent, const ProcStat *stat);
void branch_take(Branch *branch, Process *process);
void process_remove(Process *process);
/* NULL if it has no process. */
const Process *branch_heaviest(const Branch *branch);
/* What the core wants for the worker, less any freezing while the workload is only watched. */
WorkerWant branch_want(const Branch *branch);
void branch_set_stopped(Branch *branch, bool stopped);

/* The leader's cgroup also holds what exited workers left behind, so it says nothing about the leader. */
static inline bool branch_needs_proc(const Branch *branch)
{
    return branch->tree->detailed || branch->late || !branch->member.group || branch == branch->tree->leader;
}
