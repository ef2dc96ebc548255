/* Families shaped as those of real servers are. Process 1 is the leader, and process 2 is judged. */
#include "sources/tree/family.h"
#include "unit/test.h"

enum {
    SH = 1,
    SERVER,
    OTHER,
};

enum {
    FORKED = 1 << 0,
    SIGCHLD_HANDLED = 1 << 1,
    AWAITS_ANY = 1 << 2,
    THREADS = 1 << 3,
    OTHER_COMMAND = 1 << 4,
    JUST_STARTED = 1 << 5,
    POLLS = 1 << 6,
    ACCEPTS = 1 << 7,
};

/* The rows count from process 1. */
typedef struct Row {
    pid_t parent;
    unsigned program, flags, listener;
} Row;

static Relative relative_make(pid_t pid, const Row *row)
{
    ListenerUse use = row->flags & POLLS ? LISTENER_POLLED : LISTENER_HELD;
    return (Relative){
        .pid = pid,
        .parent = row->parent,
        .forked = row->flags & FORKED,
        .n_threads = row->flags & THREADS ? 4 : 1,
        .age_usec = row->flags & JUST_STARTED ? MSEC(10) : MINUTES(5),
        .name = row->program,
        .command = row->program + (row->flags & OTHER_COMMAND),
        .traits = {
            .program = row->program,
            .anonymous = row->program == SH ? KIB(200) : MIB(20),
            .handles_sigchld = row->program == SH || (row->flags & SIGCHLD_HANDLED),
            .awaits_any = row->flags & AWAITS_ANY,
            .listeners = { { row->listener, 3, row->flags & ACCEPTS ? LISTENER_ACCEPTED : use } },
            .n_listeners = row->listener > 0,
        },
    };
}

enum {
    WORKER = -VERDICT_WORKER,
    STARTING = -VERDICT_STARTING,
    UNSURE = -VERDICT_UNSURE,
};

/* Returns the master's PID, or one of the values above. */
static int rows_judge(const Row *rows)
{
    Family family = { 0 };
    for (; rows->program; rows++, family.n++)
        family.relatives[family.n] = relative_make((pid_t)family.n + 1, rows);

    pid_t master = 0;
    Verdict verdict = family_judge(&family, 2, &master);
    return verdict == VERDICT_MASTER ? master : -(int)verdict;
}

#define JUDGED(expected, ...) CU_ASSERT_EQUAL(rows_judge((Row[]){ __VA_ARGS__, { 0 } }), expected)

// clang-format off
#define SHELL { 0, SH, 0, 0 }
#define MASTER { 0, SERVER, SIGCHLD_HANDLED, 7 }
#define SIBLING { 1, SERVER, FORKED, 7 }
// clang-format on

TEST(the_new_master_of_an_upgrade_is_one_even_with_a_single_busy_worker)
{
    JUDGED(2, MASTER, { 1, SERVER, 0, 7 }, SIBLING, { 2, SERVER, FORKED, 7 });
}

TEST(a_program_that_has_yet_to_fork_is_given_time_unless_it_has_peers)
{
    JUDGED(STARTING, MASTER, { 1, SERVER, JUST_STARTED, 7 }, SIBLING);
    JUDGED(STARTING, SHELL, { 1, SH, 0, 0 }, { 2, SERVER, JUST_STARTED, 0 });
    JUDGED(WORKER, SHELL, { 1, SH, 0, 0 }, { 2, SERVER, 0, 0 });
    JUDGED(WORKER, SHELL, { 1, SERVER, JUST_STARTED, 0 }, { 1, SERVER, 0, 0 });
    JUDGED(WORKER, SHELL, { 1, SERVER, 0, 0 }, { 2, OTHER, JUST_STARTED, 0 });
}

TEST(a_master_is_found_behind_shells_subshells_and_large_wrappers)
{
    JUDGED(3, SHELL, { 1, SH, 0, 0 }, { 2, SERVER, 0, 0 }, { 3, SERVER, FORKED, 0 },
           { 3, SERVER, FORKED, 0 });
    JUDGED(3, SHELL, { 1, SH, FORKED, 0 }, { 2, SERVER, AWAITS_ANY, 0 }, { 3, SERVER, FORKED, 0 });
    JUDGED(4, SHELL, { 1, OTHER, THREADS, 0 }, { 2, SH, 0, 0 }, { 3, SERVER, SIGCHLD_HANDLED, 7 },
           { 4, SERVER, OTHER_COMMAND, 0 }, { 4, SERVER, OTHER_COMMAND, 0 });
}

TEST(forks_that_may_yet_call_exec_make_no_master)
{
    JUDGED(UNSURE, SHELL, { 1, SERVER, AWAITS_ANY, 0 }, { 2, SERVER, FORKED | JUST_STARTED, 0 });
}

TEST(a_fork_that_supervises_forks_of_its_own_is_a_master)
{
    JUDGED(2, MASTER, { 1, SERVER, FORKED | SIGCHLD_HANDLED | ACCEPTS, 8 }, SIBLING,
           { 2, SERVER, FORKED, 9 });
    JUDGED(2, MASTER, { 1, SERVER, FORKED | AWAITS_ANY, 7 }, SIBLING, { 2, SERVER, FORKED, 7 },
           { 2, SERVER, FORKED, 7 });
}

TEST(a_process_whose_forks_take_connections_is_a_master)
{
    JUDGED(2, { 0, SERVER, 0, 0 }, { 1, SERVER, 0, 8 }, { 1, SERVER, 0, 9 },
           { 2, SERVER, FORKED | ACCEPTS, 8 });
    JUDGED(2, MASTER, { 1, SERVER, FORKED | SIGCHLD_HANDLED | POLLS, 7 }, { 2, SERVER, FORKED | POLLS, 7 });
}

TEST(forks_that_may_be_too_busy_to_take_connections_leave_a_doubt)
{
    JUDGED(UNSURE, { 0, SERVER, 0, 0 }, { 1, SERVER, 0, 8 }, { 1, SERVER, 0, 9 }, { 2, SERVER, FORKED, 8 });
    JUDGED(UNSURE, MASTER, { 1, SERVER, FORKED | SIGCHLD_HANDLED, 7 },
           { 2, SERVER, FORKED | SIGCHLD_HANDLED | THREADS, 7 });
}

TEST(a_worker_with_helpers_is_a_worker)
{
    /* A forked helper that it waits for; a pool; a subprocess with a pool. */
    JUDGED(WORKER, MASTER, { 1, SERVER, FORKED | AWAITS_ANY, 7 }, { 2, SERVER, FORKED, 7 });
    JUDGED(WORKER, MASTER, { 1, SERVER, FORKED | THREADS, 7 }, { 2, SERVER, FORKED, 7 },
           { 2, SERVER, FORKED, 7 });
    JUDGED(WORKER, MASTER, { 1, SERVER, FORKED, 7 }, { 2, OTHER, AWAITS_ANY, 0 }, { 3, OTHER, FORKED, 0 },
           { 3, OTHER, FORKED, 0 });
}

TEST(a_worker_that_was_started_by_exec_may_have_helpers_too)
{
    JUDGED(WORKER, MASTER, { 1, SERVER, SIGCHLD_HANDLED, 0 }, { 1, SERVER, 0, 0 },
           { 2, SERVER, OTHER_COMMAND, 0 }, { 2, SERVER, OTHER_COMMAND, 0 });
    JUDGED(WORKER, SHELL, { 1, SERVER, THREADS, 0 }, { 1, SERVER, 0, 0 }, { 2, SERVER, FORKED, 0 },
           { 2, SERVER, FORKED, 0 });
}

TEST(an_inherited_handler_or_a_socket_like_its_peers_makes_no_master)
{
    JUDGED(WORKER, { 0, SERVER, SIGCHLD_HANDLED, 0 }, { 1, SERVER, FORKED | SIGCHLD_HANDLED, 0 },
           { 2, SERVER, FORKED | SIGCHLD_HANDLED, 0 }, { 2, SERVER, FORKED | SIGCHLD_HANDLED, 0 });
    JUDGED(WORKER, { 0, SERVER, 0, 0 }, { 1, SERVER, FORKED | SIGCHLD_HANDLED | ACCEPTS, 8 },
           { 1, SERVER, FORKED, 9 }, { 2, SERVER, FORKED, 8 });
}
