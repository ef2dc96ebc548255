/* Attaches and detaches a process tree, and signals its processes. */
#include "sources/tree/tree.h"

#include "linux/file.h"

void tree_measure_again(Tree *tree, uint64_t usec)
{
    tree->changed = true;
    workload_wake_by(tree->workload, MAX(now_usec() + usec, tree->workload->earliest_usec));
}

static int leader_add(Tree *tree, pid_t pid)
{
    ProcStat stat;
    int r = proc_stat_read(pid, &stat);
    if (r < 0)
        return r;
    Process *process = branch_add(tree->leader, pid, 0, &stat);
    if (!process)
        return -ENOMEM;

    process->is_launcher = true;
    branch_set_top(tree->leader, process);
    string_copy(tree->leader->member.worker.name, WORKER_NAME_SIZE, stat.comm);
    return 0;
}

int tree_attach(Tree *tree, pid_t leader, const Backend *backend, const char *cgroup)
{
    Workload *workload = tree->workload;
    engine_enable_proc_events(workload->engine);
    workload->governor.sample.now_usec = now_usec();
    workload->governor.want.high = workload->governor.want.max = UNLIMITED;

    tree->leader = branch_new(tree);
    if (!tree->leader)
        return -ENOMEM;
    tree->leader->member.worker.is_leader = true;
    tree->backend = backend;

    int r = backend->open(tree, cgroup);
    if (r >= 0 && leader > 0)
        r = leader_add(tree, leader);
    if (r < 0) {
        tree_detach(tree);
        return r;
    }

    backend->watch_pressure(tree);
    tree->audited_usec = tree_now(tree);
    tree->rescan = true;
    tree_measure_again(tree, 0);
    return 0;
}

void tree_detach(Tree *tree)
{
    Workload *workload = tree->workload;
    LIST_FOREACH(branch, tree->branches)
        workload_remove_member(workload, &branch->member);
    tree->leader = NULL;
    recycle_forget(&workload->governor, 0);
    recycle_resume(&workload->governor);
    /* The next master starts at its own size, and until then there is none to give workers back to. */
    workload->governor.resize = (Resize){ 0 };

    thread_pool_disown(workload->engine->threads, tree);
    tree->n_reads = 0;
    psi_close(&tree->psi);
    tree->backend->close(tree);
    tree->backend = &backend_proc;
    tree->unit_stopping = false;
    pids_done(&tree->foreign_pids);
    map_done(&tree->inherited);
    map_done(&tree->processes);
}

bool tree_guard(Tree *tree, int undo_id, bool frozen)
{
    Workload *workload = tree->workload;
    bool undone = guardian_limit_stall(workload->engine->guardian, undo_id,
                                       workload->policy->workers.max_stall_usec, frozen);
    if (undone && !workload->governor.sample.watch_only)
        workload_warn_ratelimited(
            workload, REASON_GOVERNOR_STALLED, 0,
            "memgov was stopped or got no CPU time, so workers were released and thawed meanwhile");
    return undone;
}

void tree_reconcile(Workload *workload)
{
    Tree *tree = tree_of(workload);
    tree->backend->reconcile(tree);
    masters_check(tree);

    /* A worker may have forked while it was being killed. */
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (branch->killed && !process_is_exiting(process))
                process_send(process, SIGKILL);
}

static int signal_one(Process *process, Outcome *outcome)
{
    int r = process ? process_send(process, outcome->signal) : -ESRCH;
    if (r == 0)
        outcome_add(outcome, process->pid);
    return r;
}

int tree_signal(Workload *workload, Member *member, Reach reach, Outcome *outcome)
{
    Tree *tree = tree_of(workload);
    if (reach == REACH_MASTER)
        return signal_one(tree_master(tree), outcome);

    Branch *branch = branch_of(member);
    if (reach == REACH_TOP)
        return signal_one(branch->top, outcome);

    int error = 0;
    LIST_FOREACH(process, branch->processes) {
        int r = signal_one(process, outcome);
        error = r < 0 && r != -ESRCH ? r : error;
    }
    if (outcome->signal == SIGKILL) {
        branch->killed = true;
        if (tree->backend->kill(branch) == 0)
            error = 0;
    }
    return error;
}

int tree_member_pids(Member *member, Pids *pids)
{
    LIST_FOREACH(process, branch_of(member)->processes)
        if (pids_add(pids, process->pid) < 0)
            return -ENOMEM;
    return 0;
}

Member *tree_find_pid(const Workload *workload, pid_t pid)
{
    Process *process = tree_find(tree_of(workload), pid);
    return process ? &process->branch->member : NULL;
}

PressureScope tree_pressure_scope(const Workload *workload)
{
    const Tree *tree = tree_of(workload);
    if (tree->psi.fd < 0)
        return PRESSURE_UNKNOWN;
    return tree->backend->enforces ? PRESSURE_OWN : PRESSURE_ENCLOSING;
}

/* workers.protect may have changed, and a PSI trigger can be changed only by opening the file again. */
void tree_policy_changed(Workload *workload)
{
    Tree *tree = tree_of(workload);
    if (tree_pressure_scope(workload) == PRESSURE_OWN) {
        psi_close(&tree->psi);
        tree->backend->watch_pressure(tree);
    }
    tree_measure_again(tree, 0);
}

void tree_init(Tree *tree, Workload *workload, const Source *source)
{
    *tree = (Tree){ .workload = workload, .backend = &backend_proc, .psi = PSI_CLOSED };
    workload->source = source;
    workload->source_data = tree;
}
