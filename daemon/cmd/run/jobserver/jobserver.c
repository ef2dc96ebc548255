#include "cmd/run/jobserver/jobserver.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include "base/strv.h"
#include "cmd/run/jobserver/makeflags.h"
#include "cmd/run/jobserver/token-pool.h"
#include "core/jobs/tokens.h"
#include "linux/file.h"

#define AUDIT_USEC MSEC(250)

/* A fifo may hold no more than one page. */
#define TOKENS_MAX 4096

struct Jobserver {
    Workload *workload;
    TokenPool pool;
    Tokens tokens;
    sd_event_source *returns;   /* on while tokens are wanted back */
    int n_undo_tokens, undo_id; /* the tokens that the guardian would put back after a crash */
};

typedef struct Refill {
    char path[TOKEN_POOL_PATH_SIZE];
    int n;
} Refill;

/* Each client runs one job without a token. */
static int tokens_for(unsigned n_jobs)
{
    return (int)CLAMP(n_jobs, 1, TOKENS_MAX) - 1;
}

static void refill_undo(const void *data)
{
    const Refill *refill = data;
    _cleanup_close_ int fd = open(refill->path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    token_pool_put(fd, refill->n);
}

static int jobserver_n_withheld(const Jobserver *jobserver)
{
    return MAX(tokens_for(batch_slots_max(&jobserver->workload->governor)) - jobserver->tokens.issued, 0);
}

static void jobserver_update_undo(Jobserver *jobserver)
{
    Guardian *guardian = jobserver->workload->engine->guardian;
    Refill refill = { .n = jobserver_n_withheld(jobserver) };
    if (refill.n == jobserver->n_undo_tokens)
        return;

    string_copy(refill.path, sizeof(refill.path), jobserver->pool.path);
    int old = jobserver->undo_id;
    jobserver->undo_id = refill.n > 0 ? guardian_add(guardian, refill_undo, &refill, sizeof(refill)) : 0;
    jobserver->n_undo_tokens = refill.n;
    guardian_remove(guardian, old);
}

static void jobserver_resize(Jobserver *jobserver)
{
    Tokens *tokens = &jobserver->tokens;
    int wanted = tokens_for(jobserver->workload->governor.batch.slots);

    if (tokens->issued < wanted)
        tokens->issued += token_pool_put(jobserver->pool.fd, wanted - tokens->issued);
    else if (tokens->issued > wanted)
        tokens->issued -= token_pool_take(jobserver->pool.fd, tokens->issued - wanted);

    /* A busy client takes a token again within microseconds, so polling would never get one. */
    sd_event_source_set_enabled(jobserver->returns, tokens->issued > wanted ? SD_EVENT_ON : SD_EVENT_OFF);
    jobserver_update_undo(jobserver);
}

static int on_return(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                     void *userdata)
{
    jobserver_resize(userdata);
    return 0;
}

static bool process_is_named_launcher(const Tree *tree, const Process *process)
{
    return process && strv_match(tree->workload->policy->workers.launchers, process->name);
}

/* In `make | tee log`, tee is a worker, but no job of make's. */
static int jobs_count(const Tree *tree)
{
    bool any_named = false;
    LIST_FOREACH(process, tree->leader->processes)
        any_named |= process_is_named_launcher(tree, process);

    int n = 0;
    LIST_FOREACH(branch, tree->branches)
        n += branch != tree->leader && branch->top &&
             (!any_named || process_is_named_launcher(tree, tree_find(tree, branch->top->parent)));
    return n;
}

/* A process with children waits for them. Any thread of the others may be at work, as in rustc. */
static int max_active_count(const Tree *tree)
{
    _cleanup_(map_done) Map parents = { 0 };
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            map_put(&parents, (uint64_t)process->parent, process);

    int n = 0;
    LIST_FOREACH(branch, tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            int n_threads = (int)MAX(process->stat.n_threads, 1);
            if (!map_get(&parents, (uint64_t)process->pid))
                n += n_threads;
            else if (!process->is_launcher)
                n += n_threads - 1;
        }
    }
    return n;
}

static void finding_report(Workload *workload, TokenFinding finding, unsigned n, const TokenCount *count)
{
    static const Reason reasons[] = {
        [TOKENS_LOST] = REASON_TOKENS_RESTORED,
        [TOKENS_SURPLUS] = REASON_TOKENS_SURPLUS,
        [TOKENS_IGNORED] = REASON_POOL_IGNORED,
    };
    Decision decision = {
        .action = ACTION_WARN, .reason = reasons[finding], .to = n, .from = (unsigned)count->n_jobs
    };
    workload_report(workload, &decision, NULL);
}

void jobserver_audit(Jobserver *jobserver)
{
    Governor *governor = &jobserver->workload->governor;
    const Tree *tree = tree_of(jobserver->workload);
    int in_pool = token_pool_count(&jobserver->pool);
    if (in_pool < 0 || !tree->leader || governor->sample.watch_only) {
        jobserver->tokens.error = 0;
        return;
    }

    TokenCount count = {
        .now_usec = governor->sample.now_usec,
        .in_pool = in_pool,
        .n_jobs = jobs_count(tree),
        .max_jobs = (int)batch_slots_max(governor),
    };
    count.max_active =
        jobserver->tokens.issued - in_pool < count.n_jobs ? count.n_jobs : max_active_count(tree);

    unsigned n;
    TokenFinding finding = tokens_audit(&jobserver->tokens, &count, &n);
    governor->batch.pool_ignored = jobserver->tokens.ignored;
    if (finding != TOKENS_IN_ORDER)
        finding_report(jobserver->workload, finding, n, &count);
}

void jobserver_apply(Jobserver *jobserver)
{
    jobserver_resize(jobserver);
    workload_wake_by(jobserver->workload, jobserver->workload->governor.sample.now_usec + AUDIT_USEC);

    /* The command has been forked by the first step, and no hook is to inherit these. */
    jobserver->pool.read_fd = fd_close(jobserver->pool.read_fd);
    jobserver->pool.write_fd = fd_close(jobserver->pool.write_fd);
}

void jobserver_free(Jobserver *jobserver)
{
    token_pool_put(jobserver->pool.fd, jobserver_n_withheld(jobserver));
    guardian_remove(jobserver->workload->engine->guardian, jobserver->undo_id);
    sd_event_source_disable_unref(jobserver->returns);
    token_pool_close(&jobserver->pool);
    free(jobserver);
}

static int jobserver_announce(Jobserver *jobserver, Launch *launch)
{
    const TokenPool *pool = &jobserver->pool;
    JobserverStyle style = launch->workload->policy->throttle.style;
    JobserverAddress address = {
        .n_jobs = batch_slots_max(&launch->workload->governor),
        .fifo = style == JOBSERVER_PIPE ? NULL : pool->path,
        .read_fd = style == JOBSERVER_FIFO ? -1 : pool->read_fd,
        .write_fd = pool->write_fd,
    };
    if (style != JOBSERVER_FIFO &&
        (fcntl(pool->read_fd, F_SETFD, 0) < 0 || fcntl(pool->write_fd, F_SETFD, 0) < 0))
        return -errno;

    const char *inherited = getenv("MAKEFLAGS");
    STRV_FOREACH(variable, launch->environment)
        if (startswith(*variable, "MAKEFLAGS="))
            inherited = startswith(*variable, "MAKEFLAGS=");

    _cleanup_(text_done) Text variable = { 0 };
    text_add(&variable, "MAKEFLAGS=");
    makeflags_write(&variable, inherited, &address);

    int r = variable.cut ? -ENOMEM : strv_add(&launch->environment, variable.data);

    /* cargo prefers this variable, and hands its address to build scripts, which may call make 4.3. */
    text_clear(&variable);
    text_add(&variable, "CARGO_MAKEFLAGS=");
    address.fifo = style == JOBSERVER_FIFO ? address.fifo : NULL;
    makeflags_write(&variable, NULL, &address);
    return r < 0 ? r : variable.cut ? -ENOMEM : strv_add(&launch->environment, variable.data);
}

int jobserver_new(Launch *launch, Jobserver **ret)
{
    Jobserver *jobserver = *ret = calloc(1, sizeof(Jobserver));
    if (!jobserver)
        return -ENOMEM;

    jobserver->pool = TOKEN_POOL_NONE;
    jobserver->workload = launch->workload;
    int r = token_pool_open(&jobserver->pool);
    if (r >= 0)
        r = sd_event_add_io(launch->workload->engine->event, &jobserver->returns, jobserver->pool.fd, EPOLLIN,
                            on_return, jobserver);
    return r < 0 ? r : jobserver_announce(jobserver, launch);
}
