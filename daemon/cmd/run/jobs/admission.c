#include "cmd/run/jobs/admission.h"

#include "base/strv.h"
#include "cmd/run/jobs/job-socket.h"
#include "linux/file.h"

/* A job that the kernel kills again and again is too large, whoever else runs. */
#define KERNEL_KILLS_MAX 8

typedef enum Stage {
    STAGE_CONNECTED,
    STAGE_ASKED,
    STAGE_WAITING, /* for room */
    STAGE_FORKING,
    STAGE_FORKED,
    STAGE_PLACED, /* in its cgroup; the client has not been told yet */
    STAGE_RUNNING,
    STAGE_ENDED,
} Stage;

typedef struct JobClient JobClient;

struct JobClient {
    JobClient *next, *prev;
    Admission *admission;
    sd_event_source *source;
    Stage stage;
    bool rescanned; /* for the process that this stage needs */

    JobRequest request;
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
    Workload *workload;
    Forecasts *forecasts;
    sd_event_source *listener;
    JobClient *clients;
};

static void request_set_queued(JobClient *client, bool queued)
{
    Batch *batch = &client->admission->workload->governor.batch;
    if (queued && !client->queued)
        LIST_PREPEND(batch->requests, &client->request);
    else if (!queued && client->queued)
        LIST_REMOVE(batch->requests, &client->request);
    client->queued = queued;
}

static void client_free(JobClient *client)
{
    Admission *admission = client->admission;
    request_set_queued(client, false);
    sd_event_source_disable_unref(client->source);
    LIST_REMOVE(admission->clients, client);
    free(client);
    sd_event_source_set_enabled(admission->listener, SD_EVENT_ON);
}

/* A failure shows as the end of the connection. */
static void client_reply(JobClient *client, JobMessageType word, Stage stage)
{
    job_socket_send(sd_event_source_get_io_fd(client->source), (JobMessage){ .word = word });
    client->stage = stage;
    client->rescanned = false;
}

static bool client_take(JobClient *client, const JobMessage *message)
{
    if (client->stage == STAGE_CONNECTED && message->word == JOB_ASK) {
        client->key = message->key;
        client->request.can_retry = message->retry;
        client->request.forecast.peak = message->size;
        string_copy(client->request.name, sizeof(client->request.name), message->name);
        client->stage = STAGE_ASKED;
    } else if (client->stage == STAGE_FORKING && message->word == JOB_STARTED) {
        client->stage = STAGE_FORKED;
    } else if (client->stage == STAGE_RUNNING && message->word == JOB_ENDED) {
        client->status = message->value;
        client->stage = STAGE_ENDED;
    } else {
        return false;
    }
    return true;
}

static int on_message(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    JobClient *client = userdata;
    JobMessage message;
    int r = job_socket_receive(fd, &message);
    if (r == -EAGAIN)
        return 0;

    tree_measure_again(tree_of(client->admission->workload), 0);
    if (r < 0 || !client_take(client, &message))
        client_free(client);
    return 0;
}

static int client_accept(Admission *admission, int listen_fd)
{
    pid_t peer;
    _cleanup_close_ int fd = job_socket_accept(listen_fd, &peer);
    if (fd < 0)
        return fd;
    JobClient *client = malloc(sizeof(JobClient));
    if (!client)
        return -ENOMEM;

    *client = (JobClient){ .admission = admission, .request.pid = peer };
    LIST_PREPEND(admission->clients, client);
    int r = engine_watch_fd(admission->workload->engine, TAKE_FD(fd), EPOLLIN, on_message, client,
                            &client->source);
    if (r < 0)
        client_free(client);
    else
        tree_measure_again(tree_of(admission->workload), 0);
    return r;
}

static int on_connect(sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    /* Out of descriptors, the rest wait in the backlog until a job ends. */
    int r = client_accept(userdata, fd);
    if (r == -EMFILE || r == -ENFILE)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    return 0;
}

/* Asks for one scan for each stage. Returns false if that scan has been made already. */
static bool client_rescan(JobClient *client, Tree *tree)
{
    if (client->rescanned)
        return false;
    client->rescanned = tree->rescan = true;
    tree_measure_again(tree, 0);
    return true;
}

/* Only the workload's own processes are served. */
static void client_register(JobClient *client, Tree *tree)
{
    Process *process = tree_find(tree, client->request.pid);
    if (!process && client_rescan(client, tree))
        return;
    if (!process || process->branch->whole) {
        client_free(client);
        return;
    }
    if (client->stage != STAGE_ASKED)
        return;

    tree_promote(tree, process);
    tree_measure_again(tree, 0);

    Forecast remembered = forecasts_get(client->admission->forecasts, client->key);
    if (client->request.forecast.peak == 0)
        client->request.forecast = remembered;
    request_set_queued(client, true);
    client->stage = STAGE_WAITING;
}

static Branch *child_find(const Tree *tree, pid_t parent)
{
    LIST_FOREACH(branch, tree->branches)
        if (branch != tree->leader && branch->top && branch->top->parent == parent)
            return branch;
    return NULL;
}

/* If the client's child is not a worker, as with workers.command, its request stays queued in its place. */
static void client_place(JobClient *client, Tree *tree)
{
    Branch *branch = child_find(tree, client->request.pid);
    if (branch ? !branch->top->placed : client_rescan(client, tree))
        return;

    client->stage = STAGE_PLACED;
    client->cut_short = client->ended_for_room = false;
    client->peak = 0;
    if (!branch)
        return;

    BatchWorker *job = &branch->member.worker.batch;
    job->forecast = client->request.forecast;
    job->can_retry = client->request.can_retry;
    job->key = 0;
    job->has_request = branch->whole = true;
    client->branch = branch;
    client->pid = branch->member.worker.pid;
    request_set_queued(client, false);
}

void admission_sample(Admission *admission)
{
    Tree *tree = tree_of(admission->workload);
    LIST_FOREACH(client, admission->clients) {
        if (client->stage == STAGE_CONNECTED || client->stage == STAGE_ASKED)
            client_register(client, tree);
        else if (client->stage == STAGE_FORKED)
            client_place(client, tree);
    }
}

static void client_detach_worker(JobClient *client)
{
    const Branch *branch = TAKE_PTR(client->branch);
    if (!branch)
        return;

    const Worker *worker = &branch->member.worker;
    bool crowded_out = branch->n_oom_kills > 0 && worker->batch.had_peers &&
                       worker->trend.peak < share_of(client->admission->workload->policy->workers.max,
                                                     THRESHOLD_UNDER_PRESSURE) &&
                       client->n_kernel_kills++ < KERNEL_KILLS_MAX;
    client->ended_for_room = worker->batch.preempted || crowded_out;
    client->cut_short = worker->batch.preempted || branch->n_oom_kills > 0;
    client->peak = worker->trend.peak;
}

static void client_job_ended(JobClient *client)
{
    Workload *workload = client->admission->workload;
    JobRequest *request = &client->request;
    client_detach_worker(client);
    request_set_queued(client, false);

    /* A job that failed by itself may not have come near its peak. */
    if (client->peak > 0 && (client->status == 0 || client->cut_short))
        forecasts_learn(client->admission->forecasts, client->key,
                        (Forecast){ client->peak, client->status != 0 });

    if (client->status == 0 || !request->can_retry || !client->ended_for_room) {
        client_reply(client, JOB_DONE, STAGE_CONNECTED);
        return;
    }

    Decision decision = { .action = ACTION_HOLD,
                          .reason = REASON_RETRY,
                          .pid = client->pid,
                          .name = request->name,
                          .bytes = client->peak };
    workload_report(workload, &decision, NULL);

    if (request->forecast.cut_short || request->forecast.peak <= client->peak)
        request->forecast = (Forecast){ MAX(client->peak, request->forecast.peak), .cut_short = true };
    request->admitted = false;
    request->since_usec = 0;
    request_set_queued(client, true);
    client_reply(client, JOB_AGAIN, STAGE_WAITING);
    workload_wake(workload);
}

void admission_apply(Admission *admission)
{
    LIST_FOREACH(client, admission->clients) {
        if (client->stage == STAGE_WAITING && client->request.admitted)
            client_reply(client, JOB_GO, STAGE_FORKING);
        else if (client->stage == STAGE_PLACED)
            client_reply(client, JOB_PLACED, STAGE_RUNNING);
        else if (client->stage == STAGE_ENDED)
            client_job_ended(client);
    }
}

void admission_member_gone(Admission *admission, Member *member)
{
    LIST_FOREACH(client, admission->clients)
        if (client->branch == branch_of(member))
            client_detach_worker(client);
}

/* Waiting jobs start when memgov exits, so that none is lost. After a failed command, cancel them. */
void admission_finish(Admission *admission, int status)
{
    if (status == 0)
        return;

    while (client_accept(admission, sd_event_source_get_io_fd(admission->listener)) == 0)
        ;
    LIST_FOREACH(client, admission->clients)
        if (client->stage <= STAGE_WAITING)
            client_reply(client, JOB_DONE, STAGE_CONNECTED);
}

void admission_free(Admission *admission)
{
    LIST_FOREACH(client, admission->clients)
        client_free(client);
    sd_event_source_disable_unref(admission->listener);
    free(admission);
}

int admission_new(Launch *launch, Forecasts *forecasts, Admission **ret)
{
    Admission *admission = *ret = calloc(1, sizeof(Admission));
    if (!admission)
        return -ENOMEM;
    admission->forecasts = forecasts;
    admission->workload = launch->workload;

    char name[JOB_SOCKET_NAME_SIZE];
    int r = engine_watch_fd(launch->workload->engine, job_socket_listen(name), EPOLLIN, on_connect, admission,
                            &admission->listener);
    if (r < 0)
        return r;

    Text variable = TEXT_FIXED(64);
    text_addf(&variable, JOB_SOCKET_VARIABLE "=%s", name);
    return strv_add(&launch->environment, variable.data);
}
