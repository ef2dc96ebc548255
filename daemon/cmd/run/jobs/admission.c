#include "cmd/run/jobs/admission.h"

#include <sys/epoll.h>

#include "base/strv.h"
#include "cmd/run/jobs/job-socket.h"
#include "linux/file.h"

/* A job that the kernel kills again and again is too large, whoever else runs. */
#define KERNEL_KILLS_MOST 8

typedef enum Stage {
    STAGE_CONNECTED,
    STAGE_ASKED,
    STAGE_WAITING, /* for room */
    STAGE_FORKING,
    STAGE_FORKED,
    STAGE_PLACED, /* and yet to be told so */
    STAGE_RUNNING,
    STAGE_ENDED,
} Stage;

typedef struct Admission Admission;
typedef struct Applicant Applicant;

struct Applicant {
    Applicant *next, *prev;
    Admission *admission;
    sd_event_source *source;
    Stage stage;
    bool rescanned; /* for the process that this stage needs */

    Ticket ticket;
    bool queued;
    uint64_t key;

    Branch *branch;
    pid_t pid; /* of the command */
    int status;
    uint64_t peak;
    bool cut_short, ended_for_room;
    unsigned n_kernel_kills;
};

struct Admission {
    Feature feature;
    Forecasts *forecasts;
    sd_event_source *listener;
    Applicant *applicants;
};

static Admission *admission_of(Feature *feature)
{
    return CONTAINER_OF(feature, Admission, feature);
}

static Workload *applicant_workload(const Applicant *applicant)
{
    return applicant->admission->feature.workload;
}

static void ticket_set_queued(Applicant *applicant, bool queued)
{
    Batch *batch = &applicant_workload(applicant)->governor.batch;
    if (queued && !applicant->queued)
        LIST_PREPEND(batch->tickets, &applicant->ticket);
    else if (!queued && applicant->queued)
        LIST_REMOVE(batch->tickets, &applicant->ticket);
    applicant->queued = queued;
}

static void applicant_free(Applicant *applicant)
{
    Admission *admission = applicant->admission;
    ticket_set_queued(applicant, false);
    sd_event_source_disable_unref(applicant->source);
    LIST_REMOVE(admission->applicants, applicant);
    free(applicant);
    sd_event_source_set_enabled(admission->listener, SD_EVENT_ON);
}

/* A failure shows as the end of the connection. */
static void applicant_tell(Applicant *applicant, JobWord word, Stage stage)
{
    job_socket_send(sd_event_source_get_io_fd(applicant->source), (JobMessage){ .word = word });
    applicant->stage = stage;
    applicant->rescanned = false;
}

static bool applicant_take(Applicant *applicant, const JobMessage *message)
{
    if (applicant->stage == STAGE_CONNECTED && message->word == JOB_ASK) {
        applicant->key = message->key;
        applicant->ticket.can_retry = message->retry;
        applicant->ticket.forecast.peak = message->size;
        string_copy(applicant->ticket.name, sizeof(applicant->ticket.name), message->name);
        applicant->stage = STAGE_ASKED;
    } else if (applicant->stage == STAGE_FORKING && message->word == JOB_STARTED) {
        applicant->stage = STAGE_FORKED;
    } else if (applicant->stage == STAGE_RUNNING && message->word == JOB_ENDED) {
        applicant->status = message->value;
        applicant->stage = STAGE_ENDED;
    } else {
        return false;
    }
    return true;
}

static int on_message(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    Applicant *applicant = userdata;
    JobMessage message;
    int r = job_socket_receive(fd, &message);
    if (r == -EAGAIN)
        return 0;

    tree_look_again(tree_of(applicant_workload(applicant)), 0);
    if (r < 0 || !applicant_take(applicant, &message))
        applicant_free(applicant);
    return 0;
}

static int applicant_accept(Admission *admission, int listen_fd)
{
    pid_t peer;
    _cleanup_close_ int fd = job_socket_accept(listen_fd, &peer);
    if (fd < 0)
        return fd;
    Applicant *applicant = malloc(sizeof(Applicant));
    if (!applicant)
        return -ENOMEM;

    *applicant = (Applicant){ .admission = admission, .ticket.pid = peer };
    LIST_PREPEND(admission->applicants, applicant);
    int r = sd_event_add_io(admission->feature.workload->engine->event, &applicant->source, fd, EPOLLIN,
                            on_message, applicant);
    if (r < 0) {
        applicant_free(applicant);
        return r;
    }
    sd_event_source_set_io_fd_own(applicant->source, true);
    TAKE_FD(fd);
    tree_look_again(tree_of(admission->feature.workload), 0);
    return 0;
}

static int on_connect(sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    /* Out of descriptors, the rest wait in the backlog until a job ends. */
    int r = applicant_accept(userdata, fd);
    if (r == -EMFILE || r == -ENFILE)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    return 0;
}

/* Returns whether another look may yet find the process. */
static bool applicant_rescan(Applicant *applicant, Tree *tree)
{
    if (applicant->rescanned)
        return false;
    applicant->rescanned = tree->rescan = true;
    tree_look_again(tree, 0);
    return true;
}

/* Only the workload's own processes are served. */
static void applicant_enrol(Applicant *applicant, Tree *tree)
{
    Process *process = tree_find(tree, applicant->ticket.pid);
    if (!process && applicant_rescan(applicant, tree))
        return;
    if (!process || process->branch->whole) {
        applicant_free(applicant);
        return;
    }
    if (applicant->stage != STAGE_ASKED)
        return;

    tree_promote(tree, process);
    tree_look_again(tree, 0);

    Forecast remembered = forecasts_get(applicant->admission->forecasts, applicant->key);
    if (applicant->ticket.forecast.peak == 0)
        applicant->ticket.forecast = remembered;
    ticket_set_queued(applicant, true);
    applicant->stage = STAGE_WAITING;
}

static Branch *child_find(const Tree *tree, pid_t parent)
{
    LIST_FOREACH(branch, tree->branches)
        if (branch != tree->leader && branch->top && branch->top->parent == parent)
            return branch;
    return NULL;
}

/* If its child is no worker, as workers.command may have it, the ticket stands in for it. */
static void applicant_place(Applicant *applicant, Tree *tree)
{
    Branch *branch = child_find(tree, applicant->ticket.pid);
    if (branch ? tree->placement && !branch->top->placed : applicant_rescan(applicant, tree))
        return;

    applicant->stage = STAGE_PLACED;
    applicant->cut_short = applicant->ended_for_room = false;
    applicant->peak = 0;
    if (!branch)
        return;

    BatchWorker *job = &branch->member.worker.batch;
    job->forecast = applicant->ticket.forecast;
    job->can_retry = applicant->ticket.can_retry;
    job->key = 0;
    job->has_ticket = branch->whole = true;
    applicant->branch = branch;
    applicant->pid = branch->member.worker.pid;
    ticket_set_queued(applicant, false);
}

static void admission_sampled(Feature *feature)
{
    Tree *tree = tree_of(feature->workload);
    LIST_FOREACH(applicant, admission_of(feature)->applicants) {
        if (applicant->stage == STAGE_CONNECTED || applicant->stage == STAGE_ASKED)
            applicant_enrol(applicant, tree);
        else if (applicant->stage == STAGE_FORKED)
            applicant_place(applicant, tree);
    }
}

static void applicant_part_from_worker(Applicant *applicant)
{
    const Branch *branch = TAKE_PTR(applicant->branch);
    if (!branch)
        return;

    const Worker *worker = &branch->member.worker;
    bool crowded_out = branch->n_oom_kills > 0 && worker->batch.had_peers &&
                       worker->trend.peak < share_of(applicant_workload(applicant)->policy->workers.max,
                                                     LINE_UNDER_PRESSURE) &&
                       applicant->n_kernel_kills++ < KERNEL_KILLS_MOST;
    applicant->ended_for_room = worker->batch.made_way || crowded_out;
    applicant->cut_short = worker->batch.made_way || branch->n_oom_kills > 0;
    applicant->peak = worker->trend.peak;
}

static void applicant_conclude(Applicant *applicant)
{
    Workload *workload = applicant_workload(applicant);
    Ticket *ticket = &applicant->ticket;
    applicant_part_from_worker(applicant);
    ticket_set_queued(applicant, false);

    /* A job that failed by itself may not have come near its peak. */
    if (applicant->peak > 0 && (applicant->status == 0 || applicant->cut_short))
        forecasts_learn(applicant->admission->forecasts, applicant->key,
                        (Forecast){ applicant->peak, applicant->status != 0 });

    if (applicant->status == 0 || !ticket->can_retry || !applicant->ended_for_room) {
        applicant_tell(applicant, JOB_DONE, STAGE_CONNECTED);
        return;
    }

    Decision decision = { .action = ACTION_HOLD,
                          .reason = REASON_RETRY,
                          .pid = applicant->pid,
                          .name = ticket->name,
                          .bytes = applicant->peak };
    workload_report(workload, &decision, NULL);

    if (ticket->forecast.cut_short || ticket->forecast.peak <= applicant->peak)
        ticket->forecast = (Forecast){ MAX(applicant->peak, ticket->forecast.peak), .cut_short = true };
    ticket->admitted = false;
    ticket->since_usec = 0;
    ticket_set_queued(applicant, true);
    applicant_tell(applicant, JOB_AGAIN, STAGE_WAITING);
    workload_wake(workload);
}

static void admission_stepped(Feature *feature)
{
    LIST_FOREACH(applicant, admission_of(feature)->applicants) {
        if (applicant->stage == STAGE_WAITING && applicant->ticket.admitted)
            applicant_tell(applicant, JOB_GO, STAGE_FORKING);
        else if (applicant->stage == STAGE_PLACED)
            applicant_tell(applicant, JOB_PLACED, STAGE_RUNNING);
        else if (applicant->stage == STAGE_ENDED)
            applicant_conclude(applicant);
    }
}

static void admission_member_gone(Feature *feature, Member *member)
{
    LIST_FOREACH(applicant, admission_of(feature)->applicants)
        if (applicant->branch == branch_of(member))
            applicant_part_from_worker(applicant);
}

/* Jobs that wait start when memgov goes, so that none is lost; but not those of a batch that failed. */
static void admission_finished(Feature *feature, int *status)
{
    Admission *admission = admission_of(feature);
    if (*status == 0)
        return;

    while (applicant_accept(admission, sd_event_source_get_io_fd(admission->listener)) == 0)
        ;
    LIST_FOREACH(applicant, admission->applicants)
        if (applicant->stage <= STAGE_WAITING)
            applicant_tell(applicant, JOB_DONE, STAGE_CONNECTED);
}

static void admission_free(Feature *feature)
{
    Admission *admission = admission_of(feature);
    LIST_FOREACH(applicant, admission->applicants)
        applicant_free(applicant);
    sd_event_source_disable_unref(admission->listener);
    free(admission);
}

int admission_attach(Launch *launch, Forecasts *forecasts)
{
    static const FeatureOps ops = {
        .sampled = admission_sampled,
        .stepped = admission_stepped,
        .member_gone = admission_member_gone,
        .finished = admission_finished,
        .free = admission_free,
    };
    Admission *admission = calloc(1, sizeof(Admission));
    if (!admission)
        return -ENOMEM;
    admission->forecasts = forecasts;
    workload_add_feature(launch->workload, &admission->feature, &ops);

    char name[JOB_SOCKET_NAME_SIZE];
    _cleanup_close_ int fd = job_socket_listen(name);
    int r = fd < 0 ? fd
                   : sd_event_add_io(launch->workload->engine->event, &admission->listener, fd, EPOLLIN,
                                     on_connect, admission);
    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(admission->listener, true);
    TAKE_FD(fd);

    Text variable = TEXT_FIXED(64);
    text_addf(&variable, JOB_SOCKET_VARIABLE "=%s", name);
    return strv_add(&launch->environment, variable.data);
}
