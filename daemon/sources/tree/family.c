/* docs/dev/roles.md gives the reason for each rule, and the servers that need it. */
#include "sources/tree/family.h"

/* How long a program may load before it forks. One that runs beside forked workers is surely none of them. */
#define START_USEC SECONDS(10)
#define SUCCESSOR_START_USEC MINUTES(1)

#define RELATIVE_FOREACH(relative, family) ARRAY_FOREACH(relative, (family)->relatives, (family)->n)

/* What is known of one process. A copy is a fork, or the same program with the same command line. */
typedef struct Evidence {
    bool has_peers;    /* siblings that were started as it was */
    bool is_successor; /* its parent's program, started afresh beside that one's forked workers */
    bool runs_parents_program;
    bool shares_listener; /* with its parent */
    bool owns_listener;   /* neither its parent nor a peer has the like */
    bool accepts;
    bool sigchld_is_common; /* its peers and copies all handle it, so it may only be inherited */

    unsigned n_children;
    unsigned n_copies;
    unsigned n_same_program; /* children that run its program, with any command line */
    unsigned n_alike;        /* the most children that run any one program */
    bool copy_listens;       /* a copy holds one of its listening sockets */
    ListenerUse copy_use;    /* the most that a copy does with one */
    bool copy_has_threads;
} Evidence;

static const Relative *relative_find(const Family *family, pid_t pid)
{
    RELATIVE_FOREACH(relative, family)
    if (relative->pid == pid)
        return relative;
    return NULL;
}

static bool same_program(const Relative *a, const Relative *b)
{
    return a->traits.program && b->traits.program ? a->traits.program == b->traits.program
                                                  : a->name == b->name;
}

static bool relative_holds(const Relative *relative, const Listener *listener)
{
    ARRAY_FOREACH(own, relative->traits.listeners, relative->traits.n_listeners)
        if (own->inode == listener->inode)
            return true;
    return false;
}

static size_t listeners_beyond(const Relative *relative, const Relative *parent)
{
    size_t n = 0;
    ARRAY_FOREACH(listener, relative->traits.listeners, relative->traits.n_listeners)
        n += !parent || !relative_holds(parent, listener);
    return n;
}

static void siblings_compare(const Family *family, const Relative *self, Evidence *evidence)
{
    const Relative *parent = relative_find(family, self->parent);
    size_t n_own = listeners_beyond(self, parent);
    evidence->owns_listener = n_own > 0;
    evidence->shares_listener = n_own < self->traits.n_listeners;
    ARRAY_FOREACH(listener, self->traits.listeners, self->traits.n_listeners)
        evidence->accepts |= listener->use == LISTENER_ACCEPTED;
    if (!parent)
        return;

    evidence->runs_parents_program = same_program(self, parent);
    RELATIVE_FOREACH(sibling, family)
    {
        if (sibling == self || sibling->parent != self->parent)
            continue;

        if (sibling->forked && !self->forked) {
            evidence->is_successor |= evidence->runs_parents_program || evidence->shares_listener;
        } else if (self->forked ? sibling->forked : sibling->name == self->name) {
            evidence->has_peers = true;
            evidence->sigchld_is_common &= sibling->traits.handles_sigchld;
            /* With SO_REUSEPORT, each forked worker has a socket of its own. */
            evidence->owns_listener &= !self->forked || listeners_beyond(sibling, parent) == 0;
        }
    }
    evidence->is_successor &= !evidence->has_peers;
}

static void copy_compare(const Relative *self, const Relative *copy, Evidence *evidence)
{
    evidence->n_copies++;
    evidence->sigchld_is_common &= copy->traits.handles_sigchld;
    evidence->copy_has_threads |= copy->n_threads > 1;
    ARRAY_FOREACH(listener, copy->traits.listeners, copy->traits.n_listeners) {
        if (relative_holds(self, listener)) {
            evidence->copy_listens = true;
            evidence->copy_use = MAX(evidence->copy_use, listener->use);
        }
    }
}

static Evidence evidence_gather(const Family *family, const Relative *self, uint64_t min_age_usec)
{
    Evidence evidence = { .sigchld_is_common = true };
    siblings_compare(family, self, &evidence);

    RELATIVE_FOREACH(child, family)
    {
        if (child->parent != self->pid || child->age_usec < min_age_usec)
            continue;

        bool same = child->forked || same_program(self, child);
        evidence.n_children++;
        evidence.n_same_program += same;
        if (child->forked || (same && child->command != 0 && child->command == self->command))
            copy_compare(self, child, &evidence);

        unsigned n_alike = 0;
        RELATIVE_FOREACH(other, family)
        n_alike +=
            other->parent == self->pid && other->age_usec >= min_age_usec && same_program(child, other);
        evidence.n_alike = MAX(evidence.n_alike, n_alike);
    }
    return evidence;
}

static bool relative_supervises(const Relative *relative)
{
    return relative->traits.handles_sigchld || relative->traits.awaits_any;
}

static bool relative_is_small(const Relative *relative)
{
    return relative->traits.anonymous > 0 && relative->traits.anonymous < WRAPPER_BYTES;
}

/* A program that stands alone is judged as if it were the leader: little shows it to be a master. */
static Verdict loner_judge(const Relative *self, const Evidence *evidence)
{
    bool listens = self->traits.n_listeners > 0;
    if (evidence->n_copies >= 2 || evidence->n_alike >= 2)
        return VERDICT_MASTER;
    if (evidence->n_copies == 1)
        return relative_supervises(self) || listens || evidence->is_successor ? VERDICT_MASTER
                                                                              : VERDICT_UNSURE;

    bool may_have_workers =
        (evidence->n_same_program > 0 && listens) || (evidence->n_children >= 2 && !relative_is_small(self));
    return may_have_workers && relative_supervises(self) ? VERDICT_UNSURE : VERDICT_WORKER;
}

/* One of a master's children is a worker, unless it does what a worker with helpers would not. */
static Verdict member_judge(const Relative *self, bool is_fork, const Evidence *evidence)
{
    bool supervises = relative_supervises(self),
         own_handler = self->traits.handles_sigchld && !evidence->sigchld_is_common;

    if (evidence->has_peers && evidence->accepts && !evidence->owns_listener)
        return VERDICT_WORKER;
    if (evidence->copy_use == LISTENER_ACCEPTED ||
        (evidence->copy_use == LISTENER_POLLED && supervises && !evidence->has_peers))
        return VERDICT_MASTER;
    if (evidence->owns_listener && supervises && (evidence->n_copies > 0 || evidence->n_same_program >= 2))
        return VERDICT_MASTER;
    if (evidence->n_copies >= 2 && (self->traits.awaits_any || (own_handler && !evidence->shares_listener)))
        return VERDICT_MASTER;
    if (evidence->n_copies == 0)
        return VERDICT_WORKER;

    if (own_handler && (evidence->n_copies >= 2 || !evidence->shares_listener))
        return VERDICT_UNSURE;
    /* Its copies may be serving, and too busy to be seen waiting for a connection. */
    if (!evidence->has_peers && supervises && evidence->copy_listens && evidence->copy_has_threads)
        return VERDICT_UNSURE;
    /* Some masters poll for exits. A pool of helpers differs in that threads feed it. */
    bool may_poll = evidence->owns_listener
                        ? evidence->copy_listens
                        : !is_fork && !evidence->shares_listener && evidence->n_copies >= 2;
    return may_poll && self->n_threads == 1 ? VERDICT_UNSURE : VERDICT_WORKER;
}

static Verdict own_verdict(const Relative *self, bool is_fork, bool is_member, const Evidence *evidence)
{
    return is_member ? member_judge(self, is_fork, evidence) : loner_judge(self, evidence);
}

/* `in_pool`: it, or a wrapper above it, is one of several workers. */
// NOLINTNEXTLINE(misc-no-recursion): it descends to later relatives only, of which there are few.
static Verdict relative_judge(const Family *family, const Relative *self, bool in_pool, pid_t *ret_master)
{
    Evidence evidence = evidence_gather(family, self, 0),
             settled = evidence_gather(family, self, FORK_SETTLED_USEC);
    /* A daemon has forked itself away from its parent. It may be a server, or a worker's helper. */
    bool is_orphan = !relative_find(family, self->parent), is_fork = self->forked && !is_orphan,
         is_small = relative_is_small(self);
    in_pool = !evidence.is_successor &&
              (in_pool || is_orphan || evidence.has_peers || (evidence.runs_parents_program && !is_small));

    /* A master stays one for good, so forks that may yet call exec are reason only for doubt. */
    if (own_verdict(self, is_fork, in_pool || is_fork, &settled) == VERDICT_MASTER) {
        *ret_master = self->pid;
        return VERDICT_MASTER;
    }
    Verdict verdict = MIN(own_verdict(self, is_fork, in_pool || is_fork, &evidence), VERDICT_UNSURE);
    if (!is_fork && !in_pool && self->age_usec < (evidence.is_successor ? SUCCESSOR_START_USEC : START_USEC))
        verdict = MAX(verdict, VERDICT_STARTING);

    bool may_wrap = is_fork ? is_small && relative_supervises(self)
                            : is_small || (!evidence.has_peers && !evidence.accepts);
    RELATIVE_FOREACH(child, family)
    {
        if (!may_wrap || child <= self || child->parent != self->pid || verdict == VERDICT_MASTER)
            continue;

        /* A worker that keeps starting short commands must not seem to be starting for ever. */
        Verdict wrapped = relative_judge(family, child, in_pool, ret_master);
        if (wrapped != VERDICT_STARTING || is_small)
            verdict = MAX(verdict, wrapped);
    }
    return verdict;
}

Verdict family_judge(const Family *family, pid_t pid, pid_t *ret_master)
{
    const Relative *self = relative_find(family, pid);
    return self ? relative_judge(family, self, family->known_worker, ret_master) : VERDICT_WORKER;
}
