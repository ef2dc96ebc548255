/* A tree of real processes on a fake back end. The test is the leader, and its child the worker. */
#include <assert.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/file.h"
#include "sources/tree/tree.h"
#include "unit/fake-engine.h"

typedef struct FakeTree {
    FakeEngine fake;
    Tree tree;
    Backend backend;
    int open_result;
    pid_t child;
    uint64_t child_weight;
} FakeTree;

static FakeTree *fake_of(Tree *tree)
{
    return CONTAINER_OF(tree, FakeTree, tree);
}

static int fake_open(Tree *tree, const char *cgroup)
{
    text_addf(&fake_of(tree)->fake.calls, "open-%s ", cgroup);
    return fake_of(tree)->open_result;
}

static void fake_close(Tree *tree)
{
    text_add(&fake_of(tree)->fake.calls, "close ");
}

static int fake_scan(Tree *tree, NewProcesses *list)
{
    return new_process_note(list, fake_of(tree)->child, NULL);
}

static void fake_measure_branch(Branch *branch, WorkerSample *sample, _unused_ bool thorough)
{
    sample->weight = sample->resident =
        branch->member.worker.is_leader ? MIB(1) : fake_of(branch->tree)->child_weight;
}

static void fake_measure_total(_unused_ Tree *tree, Sample *sample, _unused_ bool refresh)
{
    sample->used += MIB(2);
}

static void fake_reconcile(Tree *tree)
{
    text_add(&fake_of(tree)->fake.calls, "reconcile ");
}

static void fake_release(Branch *branch)
{
    text_add(&fake_of(branch->tree)->fake.calls, "release ");
}

static int fake_kill(Branch *branch)
{
    text_add(&fake_of(branch->tree)->fake.calls, "kill ");
    return 0;
}

static void source_free(Workload *workload)
{
    tree_detach(tree_of(workload));
}

static void fake_tree_init(FakeTree *fake)
{
    static const Source source = { TREE_SOURCE_COMMON, .observe = tree_observe, .member_free = branch_free,
                                   .free = source_free };
    *fake = (FakeTree){ .backend = backend_proc, .child_weight = MIB(10) };
    fake->backend.enforces = true;
    fake->backend.open = fake_open;
    fake->backend.close = fake_close;
    fake->backend.scan = fake_scan;
    fake->backend.measure_branch = fake_measure_branch;
    fake->backend.measure_total = fake_measure_total;
    fake->backend.reconcile = fake_reconcile;
    fake->backend.release = fake_release;
    fake->backend.kill = fake_kill;

    fake_engine_init(&fake->fake, (char *[]){ "workload.budget=1G", "workers.high=100M", NULL });
    tree_init(&fake->tree, fake->fake.workload, &source);
    fake->child = fork();
    CU_ASSERT_FATAL(fake->child >= 0);
    if (fake->child == 0) {
        sleep(60);
        _exit(EXIT_SUCCESS);
    }
}

/* Returns the signal that ended the child. */
static int fake_tree_done(FakeTree *fake)
{
    int status = 0;
    kill(fake->child, SIGUSR1);
    waitpid(fake->child, &status, 0);
    fake_engine_done(&fake->fake);
    return WTERMSIG(status);
}

TEST(the_back_end_finds_and_weighs_the_workers)
{
    FakeTree fake;
    fake_tree_init(&fake);
    CU_ASSERT_EQUAL(tree_attach(&fake.tree, getpid(), &fake.backend, "top"), 0);
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&fake.fake), "reconcile ");

    const Sample *sample = &fake.fake.workload->governor.sample;
    const Member *member = workload_find_pid(fake.fake.workload, fake.child);
    CU_ASSERT(member && !member->worker.is_leader);
    CU_ASSERT(member && member->worker.want.high == MIB(90));
    CU_ASSERT_EQUAL(sample->weight, MIB(11));
    CU_ASSERT_EQUAL(sample->used, MIB(13));
    CU_ASSERT_EQUAL(fake_tree_done(&fake), SIGUSR1);
}

TEST(a_kill_goes_to_each_known_process_and_to_the_back_end)
{
    FakeTree fake;
    fake_tree_init(&fake);
    tree_attach(&fake.tree, getpid(), &fake.backend, "top");
    fake_engine_step(&fake.fake);

    Outcome outcome = { .signal = SIGKILL };
    Member *member = workload_find_pid(fake.fake.workload, fake.child);
    CU_ASSERT_PTR_NOT_NULL_FATAL(member);
    CU_ASSERT_EQUAL(tree_signal(fake.fake.workload, member, REACH_ALL, &outcome), 0);
    CU_ASSERT_EQUAL(outcome.n_pids, 1);
    CU_ASSERT_STRING_EQUAL(text_string(&fake.fake.calls), "reconcile kill ");
    CU_ASSERT_EQUAL(fake_tree_done(&fake), SIGKILL);
}

TEST(detaching_releases_every_branch_before_the_back_end_closes)
{
    FakeTree fake;
    fake_tree_init(&fake);
    tree_attach(&fake.tree, getpid(), &fake.backend, "top");
    fake_engine_step(&fake.fake);

    tree_detach(&fake.tree);
    CU_ASSERT_STRING_EQUAL(text_string(&fake.fake.calls), "reconcile release release close ");
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&fake.fake), "");
    CU_ASSERT_FALSE(fake.fake.workload->governor.sample.enforced);
    fake_tree_done(&fake);
}

TEST(a_back_end_that_cannot_open_is_closed_and_leaves_the_tree_empty)
{
    FakeTree fake;
    fake_tree_init(&fake);
    fake.open_result = -EACCES;
    CU_ASSERT_EQUAL(tree_attach(&fake.tree, getpid(), &fake.backend, "top"), -EACCES);
    CU_ASSERT_STRING_EQUAL(text_string(&fake.fake.calls), "open-top release close ");
    CU_ASSERT_EQUAL(fake.fake.workload->governor.n_workers, 0);
    fake_tree_done(&fake);
}

/* Tells by a figure that any read of its stat overwrites. */
static bool step_reads(FakeTree *fake, Process *process)
{
    process->stat.n_threads = 0;
    fake_engine_step(&fake->fake);
    return process->stat.n_threads > 0;
}

/* Attaches the tree, and returns the child once steps no longer read it. */
static Process *sleeper_await(FakeTree *fake)
{
    fake_tree_init(fake);
    tree_attach(&fake->tree, getpid(), &fake->backend, "top");
    fake_engine_step(&fake->fake);
    Process *process = tree_find(&fake->tree, fake->child);
    assert(process);

    uint64_t deadline = now_usec() + SECONDS(25);
    for (unsigned n_unread = 0; n_unread < 3; n_unread = step_reads(fake, process) ? 0 : n_unread + 1) {
        CU_ASSERT_FATAL(now_usec() < deadline);
        usleep(10000);
    }
    return process;
}

TEST(a_sleeping_process_is_read_again_after_a_read_has_failed)
{
    FakeTree fake;
    Process *process = sleeper_await(&fake);
    process->cpu_nsec--;

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max });
    bool was_read = step_reads(&fake, process);
    setrlimit(RLIMIT_NOFILE, &files);

    CU_ASSERT_FALSE(was_read);
    CU_ASSERT(step_reads(&fake, process));
    fake_tree_done(&fake);
}

TEST(a_sleeping_process_is_read_when_its_parent_is_gone)
{
    FakeTree fake;
    Process *process = sleeper_await(&fake);
    process->parent = process->stat.ppid = getppid();

    fake_engine_step(&fake.fake);
    CU_ASSERT_EQUAL(process->stat.ppid, getpid());
    fake_tree_done(&fake);
}

TEST(a_sleeping_process_is_read_now_and_then_and_in_a_shortage)
{
    FakeTree fake;
    Process *process = sleeper_await(&fake);
    process->ran_usec -= SLEEP_USEC;
    CU_ASSERT(step_reads(&fake, process));

    fake.child_weight = MIB(950);
    fake_engine_step(&fake.fake);
    fake.child_weight = MIB(10);
    process->branch->member.worker.want.watch = false;
    CU_ASSERT(step_reads(&fake, process));
    fake_tree_done(&fake);
}

TEST(an_audit_reads_only_the_processes_that_have_run_since_they_were_read)
{
    FakeTree fake;
    Process *process = sleeper_await(&fake);
    fake.tree.audited_usec = now_usec() - MINUTES(1);
    CU_ASSERT_FALSE(step_reads(&fake, process));
    CU_ASSERT_EQUAL(fake.tree.audited_usec, tree_now(&fake.tree));

    fake.tree.audited_usec -= MINUTES(1);
    process->stat_usec = process->ran_usec - 1;
    CU_ASSERT(step_reads(&fake, process));
    fake_tree_done(&fake);
}
