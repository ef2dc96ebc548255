/* A tree's life, and what it does to its processes. */
#include "sources/tree/tree.h"

#include "linux/file.h"

void tree_measure_again(Tree *tree, uint64_t usec)
{
    tree->changed = true;
    workload_wake_by(tree->workload, MAX(now_usec() + usec, tree->workload->rested_usec));
}

static void on_pressure(void *userdata)
{
    Tree *tree = userdata;
    tree->workload->governor.sample.stall_alarm = true;
    tree_measure_again(tree, 0);
}

/* Without a cgroup of its own, the nearest figure is that of the one it is in, or of the host. */
static void psi_watch(Tree *tree, pid_t leader)
{
    if (!tree->placement) {
        CgroupPath path;
        if (proc_cgroup_read(leader, "", path.text, sizeof(path.text)) < 0 ||
            psi_open(&tree->psi, path.text) < 0)
            psi_open(&tree->psi, NULL);
        return;
    }

    tree->psi.handler = on_pressure;
    tree->psi.userdata = tree;
    workload_watch_psi(tree->workload, &tree->psi, tree->placement->top.path);
}

static int leader_add(Tree *tree, pid_t pid)
{
    tree->leader = branch_new(tree);
    if (!tree->leader)
        return -ENOMEM;

    tree->leader->member.worker.is_leader = true;
    if (tree->placement)
        slot_occupy(tree->placement->leader, tree->leader);
    if (pid == 0)
        return 0;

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

int tree_attach(Tree *tree, pid_t leader, const char *top)
{
    Workload *workload = tree->workload;
    engine_enable_proc_events(workload->engine);
    workload->governor.sample.now_usec = now_usec();
    workload->governor.want.max = UNLIMITED;

    int r = top ? placement_new(workload, top, &tree->placement) : 0;
    if (r >= 0)
        r = leader_add(tree, leader);
    if (r < 0) {
        tree_detach(tree);
        return r;
    }

    psi_watch(tree, leader);
    tree->scanned_usec = tree_now(tree);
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
    psi_close(&tree->psi);
    if (tree->placement)
        placement_free(TAKE_PTR(tree->placement));
    pids_done(&tree->foreign_pids);
    map_done(&tree->processes);
}

static void branch_reconcile(Branch *branch)
{
    WorkerWant want = branch->member.worker.want;
    want.frozen &= !branch->tree->workload->governor.sample.watch_only &&
                   !governor_observes(&branch->tree->workload->governor);

    if (branch->slot)
        slot_limit(branch->slot, &want);
    LIST_FOREACH(process, branch->processes) {
        process_set_stopped(process, want.frozen && !branch->slot);
        /* What it forked as it was being killed. */
        if (branch->killed && !process->exited)
            process_send(process, SIGKILL);
    }
}

static void tree_reconcile(Workload *workload)
{
    Tree *tree = tree_of(workload);
    if (tree->placement)
        placement_limit(tree->placement, workload->governor.want.max);
    LIST_FOREACH(branch, tree->branches)
        branch_reconcile(branch);
}

static int signal_one(Process *process, Outcome *outcome)
{
    int r = process ? process_send(process, outcome->signal) : -ESRCH;
    if (r == 0)
        outcome_add(outcome, process->pid);
    return r;
}

static int tree_signal(Workload *workload, Member *member, Reach reach, Outcome *outcome)
{
    Tree *tree = tree_of(workload);
    if (reach == REACH_MASTER) {
        Process *master = tree_find(tree, tree->master);
        return signal_one(master ? master : tree->leader->top, outcome);
    }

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
        if (branch->slot && cgroup_write(branch->slot->group.path, "cgroup.kill", "1") == 0)
            error = 0;
    }
    return error;
}

/* Who is protected may have changed, and a pressure trigger can only be made anew. */
static void tree_policy_changed(Workload *workload)
{
    Tree *tree = tree_of(workload);
    if (tree->placement && tree->psi.fd >= 0) {
        psi_close(&tree->psi);
        psi_watch(tree, 0);
    }
    tree_measure_again(tree, 0);
}

static void tree_free(Workload *workload)
{
    Tree *tree = tree_of(workload);
    tree_detach(tree);
    free(tree);
}

const Source tree_source = {
    .observe = tree_observe,
    .reconcile = tree_reconcile,
    .signal = tree_signal,
    .proc_event = tree_on_proc_event,
    .policy_changed = tree_policy_changed,
    .member_free = branch_free,
    .free = tree_free,
};

int tree_new(Workload *workload, Tree **ret)
{
    Tree *tree = malloc(sizeof(Tree));
    if (!tree)
        return -ENOMEM;

    *tree = (Tree){ .workload = workload, .psi = PSI_CLOSED };
    workload->source = &tree_source;
    workload->source_data = tree;
    *ret = tree;
    return 0;
}
