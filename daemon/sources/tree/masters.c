/* Surveys a worker's processes, to find a master among them: soon after they fork, and before any recycle. */
#include <unistd.h>

#include "linux/file.h"
#include "sources/tree/tree.h"

#define SIBLINGS_MAX 6

/* After a worker has gained processes, the pause between surveys doubles from the first value to the last. */
#define PAUSE_MIN_USEC (FORK_SETTLED_USEC + MSEC(50))
#define PAUSE_MAX_USEC MINUTES(1)

#define VALID_USEC MSEC(250)  /* how long a verdict allows a recycle */
#define AGAIN_USEC MSEC(50)   /* between surveys while a recycle waits for a verdict */
#define DOUBT_USEC SECONDS(1) /* between surveys while a doubt holds up a recycle */
#define PATIENCE_USEC \
    SECONDS(1) /* how long a recycle waits for new forks to settle, or for a survey to end */

struct SurveyTask {
    ThreadTask task; /* owned by the member */
    Family family;
};

static void survey_work(ThreadTask *task)
{
    Family *family = &CONTAINER_OF(task, SurveyTask, task)->family;
    _cleanup_(map_done) Map listening = { 0 };

    /* The last is one of the deepest, so it is past any wrapper that enters a network namespace. */
    listening_read(family->relatives[family->n - 1].pid, &listening);
    ARRAY_FOREACH(relative, family->relatives, family->n)
        traits_read(relative->pid, &listening, &relative->traits);
}

static void survey_done(ThreadTask *task)
{
    SurveyTask *done = CONTAINER_OF(task, SurveyTask, task);
    if (!task->owner) {
        free(done);
        return;
    }

    Branch *branch = branch_of(task->owner);
    branch->survey.is_reading = false;
    free(branch->survey.result);
    branch->survey.result = done;
    tree_measure_again(branch->tree, 0);
}

static void relative_add(Family *family, const Process *process, bool is_outside)
{
    if (family->n == FAMILY_MAX || !process->known || process->exited)
        return;

    family->relatives[family->n++] = (Relative){
        .pid = process->pid,
        .parent = process->parent,
        .is_outside = is_outside,
        .forked = process->stat.forked,
        .n_threads = process->stat.n_threads,
        .age_usec = less_by(tree_now(process->branch->tree), process->born_usec),
        .name = hash_bytes(hash_string(process->name), process->script, strlen(process->script)),
        .command = process->command_hash,
    };
}

/* A worker's top process, or one that has lost its parent, as a daemon does. */
static bool process_is_root(const Process *process)
{
    return !process->is_launcher && (process == process->branch->top || !process_parent(process));
}

static void family_gather(const Branch *branch, Family *family)
{
    const Tree *tree = branch->tree;
    const Process *top = branch == branch->base ? NULL : branch->top,
                  *parent = top ? process_parent(top) : NULL;
    if (parent) {
        relative_add(family, parent, true);
        LIST_FOREACH(other, tree->branches)
            if (family->n <= SIBLINGS_MAX && other != branch && other->top &&
                other->top->parent == parent->pid)
                relative_add(family, other->top, true);
    }

    /* Without a parent, a command would be taken for a daemon that has left its pool. */
    bool is_command = branch->member.worker.is_command;
    if (is_command)
        family->relatives[family->n++] = (Relative){ .pid = getpid(), .is_outside = true };

    size_t first = family->n;
    LIST_FOREACH(process, branch->processes)
        if (process_is_root(process))
            relative_add(family, process, false);
    for (size_t i = first; i < family->n; i++)
        LIST_FOREACH(process, branch->processes)
            if (process->parent == family->relatives[i].pid && process_parent(process) &&
                !process->is_launcher)
                relative_add(family, process, false);

    family->known_worker = !is_command && (tree->workload->policy->workers.command ||
                                           branch->member.worker.recycle.restart_loop.is_replacement);
}

static void survey_start(Branch *branch)
{
    Survey *survey = &branch->survey;
    if (survey->is_reading)
        return;

    survey->started_usec = tree_now(branch->tree);
    _cleanup_free_ SurveyTask *task = calloc(1, sizeof(SurveyTask));
    if (!task)
        return;

    task->task = (ThreadTask){ .work = survey_work, .done = survey_done, .owner = &branch->member };
    family_gather(branch, &task->family);
    survey->is_reading =
        task->family.n > 0 && thread_pool_submit(branch->tree->workload->engine->threads, &task->task) == 0;
    if (survey->is_reading)
        task = NULL;
}

/* Returns the master that the survey found, or NULL. */
static Process *survey_conclude(Branch *branch, const Family *family)
{
    Survey *survey = &branch->survey;
    Process *master = NULL;
    survey->verdict = VERDICT_WORKER;
    survey->concluded_usec = tree_now(branch->tree);
    survey->has_young_fork = false;

    ARRAY_FOREACH(relative, family->relatives, family->n) {
        Process *process = relative->is_outside ? NULL : tree_find(branch->tree, relative->pid);
        if (!process || process->branch != branch)
            continue;
        if (!process_is_root(process)) {
            survey->has_young_fork |= relative->forked && relative->age_usec < FORK_SETTLED_USEC;
            continue;
        }

        pid_t pid;
        Verdict verdict = family_judge(family, relative->pid, &pid);
        if (verdict == VERDICT_MASTER)
            master = tree_find(branch->tree, pid);
        else if (branch->tree->workload->policy->workers.command)
            continue;
        survey->verdict = MAX(survey->verdict, verdict);
    }
    return master && master->branch == branch ? master : NULL;
}

/* jobs.c finds jobs, and a process that a policy adopted is a worker with all that it starts. */
static bool branch_is_surveyed(const Branch *branch)
{
    const Tree *tree = branch->tree;
    const Policy *policy = tree->workload->policy;
    return !policy_runs_jobs(policy) && tree_is_one_family(tree) && !branch->whole && branch->processes &&
           branch->member.worker.recycle.phase == PHASE_RUNNING &&
           !(branch == branch->base && policy->workers.command);
}

void masters_promote(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches) {
        _cleanup_free_ SurveyTask *result = TAKE_PTR(branch->survey.result);
        Process *master =
            result && branch_is_surveyed(branch) ? survey_conclude(branch, &result->family) : NULL;
        if (master)
            tree_promote(tree, master);
    }
}

static bool branch_has_fork(const Branch *branch)
{
    LIST_FOREACH(process, branch->processes)
        if (process != branch->top && !process->is_launcher && process->known && process->stat.forked)
            return true;
    return false;
}

/* Surveys come at growing intervals and then stop, so that an idle workload costs nothing. */
static void survey_schedule(Branch *branch)
{
    Survey *survey = &branch->survey;
    Tree *tree = branch->tree;
    uint64_t now = tree_now(tree);

    unsigned n_processes = 0;
    LIST_FOREACH(process, branch->processes)
        n_processes += !process->is_launcher;
    /* Where nothing is recycled, a command that merely runs other programs is left in one piece. */
    if (n_processes < 2 ||
        (tree->workload->policy->recycle.method == RECYCLE_NONE && !branch_has_fork(branch)))
        return;

    if (n_processes > survey->n_processes_max) {
        survey->n_processes_max = n_processes;
        survey->pause_usec = PAUSE_MIN_USEC;
        survey->due_usec = MIN(survey->due_usec > 0 ? survey->due_usec : NEVER, now + PAUSE_MIN_USEC);
    }
    if (survey->due_usec > 0 && now >= survey->due_usec) {
        survey_start(branch);
        survey->due_usec = survey->pause_usec > PAUSE_MAX_USEC ? 0 : now + survey->pause_usec;
        survey->pause_usec *= 2;
    }
    if (survey->due_usec > 0)
        tree_measure_again(tree, less_by(survey->due_usec, now));
}

static Role branch_role(const Branch *branch)
{
    const Survey *survey = &branch->survey;
    uint64_t now = tree_now(branch->tree), wanted_usec = branch->member.worker.recycle.wanted_usec;
    bool is_single = !branch->processes->next;
    if (is_single && (!branch->top || (branch->top->known && branch->top->stat.forked)))
        return ROLE_WORKER;

    /* If /proc cannot be read, for want of memory or of a thread, what was known before has to do. */
    bool is_patient = wanted_usec == 0 || now < wanted_usec + PATIENCE_USEC;
    bool has_failed = !is_patient && survey->started_usec > survey->concluded_usec &&
                      (!survey->is_reading || now >= survey->started_usec + PATIENCE_USEC);
    if (survey->concluded_usec == 0)
        return !has_failed ? ROLE_UNCHECKED : is_single ? ROLE_WORKER : ROLE_UNSURE;
    if (survey->has_young_fork && is_patient)
        return ROLE_UNCHECKED;

    bool is_stale = survey->verdict == VERDICT_WORKER
                        ? now >= survey->concluded_usec + VALID_USEC
                        : wanted_usec == 0 || survey->concluded_usec < wanted_usec;
    if (is_stale && !has_failed)
        return ROLE_UNCHECKED;
    return survey->verdict == VERDICT_WORKER ? ROLE_WORKER : ROLE_UNSURE;
}

void masters_watch(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches) {
        Worker *worker = &branch->member.worker;
        worker->role = ROLE_WORKER;
        worker->may_hold_pool = false;
        if (!branch_is_surveyed(branch))
            continue;

        survey_schedule(branch);
        if (branch == tree->leader)
            continue;

        const Survey *survey = &branch->survey;
        worker->role = worker->is_command ? ROLE_WORKER : branch_role(branch);
        if (survey->concluded_usec > 0 ? survey->verdict != VERDICT_WORKER
                                       : branch->top && !branch->top->stat.forked)
            worker->may_hold_pool = branch_has_fork(branch);
    }
}

void masters_check(Tree *tree)
{
    uint64_t now = tree_now(tree);
    LIST_FOREACH(branch, tree->branches) {
        const Worker *worker = &branch->member.worker;
        Reason deferral = worker->recycle.deferral;
        if (worker->role == ROLE_WORKER || (deferral != REASON_ASKING && deferral != REASON_MAY_BE_MASTER))
            continue;

        uint64_t due_usec =
            branch->survey.started_usec + (worker->role == ROLE_UNSURE ? DOUBT_USEC : AGAIN_USEC);
        if (now >= due_usec)
            survey_start(branch);
        else
            workload_wake_by(tree->workload, due_usec);
    }
}
