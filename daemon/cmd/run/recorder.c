#include "cmd/run/recorder.h"

#include <fcntl.h>

#include "cmd/report/recording/recording-write.h"
#include "linux/file.h"
#include "linux/log.h"

/* The kernel cuts comm to this length, and the full name takes a moment to read. */
#define COMM_LENGTH 15
#define NAME_WAIT_USEC SECONDS(1)

struct Recorder {
    Feature feature;
    const Launch *launch;
    const Tree *tree;
    const char *path;
    NonblockWriter file;
    RunFacts facts;
    uint64_t start_usec, start_stall_usec;
    bool begun, stepped;
    bool with_subjects;              /* the names of the files that processes work on */
    char heaviest[WORKER_NAME_SIZE]; /* the program with the highest high-water mark */
    uint64_t heaviest_rss;

    RecordingWriter writer;
    Text line;
    RecordedProcess *processes;
    size_t processes_capacity;
};

/* A full buffer drops whole lines. Any other error may leave half a line, so nothing more is written. */
static bool recorder_send(Recorder *recorder)
{
    bool usable = recorder->file.error == 0 || recorder->file.error == -ENOBUFS;
    bool sent = usable && !recorder->line.cut && nonblock_writer_write(&recorder->file, &recorder->line) >= 0;

    text_clear(&recorder->line);
    return sent;
}

/* The header waits for the first line, when the back end is known. */
static void recorder_begin(Recorder *recorder)
{
    if (recorder->begun)
        return;

    string_copy(recorder->facts.backend, sizeof(recorder->facts.backend), recorder->tree->backend->name);
    recording_write_header(&recorder->line, &recorder->facts);
    recorder->begun = recorder_send(recorder);
}

static Totals recorder_totals(const Recorder *recorder)
{
    const Sample *sample = &recorder->tree->workload->governor.sample;

    return (Totals){
        .usec = less_by(sample->now_usec, recorder->start_usec),
        .weight = sample->weight,
        .used = sample->used,
        .budget = sample->budget,
        .stall_usec = less_by(sample->stall_usec, recorder->start_stall_usec),
    };
}

static bool process_has_name(const Process *process, uint64_t now)
{
    /* A new fork that holds next to nothing is most likely about to become another program. */
    if (process->stat.forked && process->weight < MIB(1) && now < process->born_usec + NAME_WAIT_USEC)
        return false;
    return process->known && (process->command_hash != 0 || strlen(process->name) < COMM_LENGTH ||
                              (process->named_usec > 0 && now >= process->named_usec + NAME_WAIT_USEC));
}

/* With `at_spike`, the process that spiked the most is given that weight. */
static int recorder_list_processes(Recorder *recorder, const Tree *tree, bool at_spike,
                                   RecordedSample *sample)
{
    size_t n_max = MIN(tree->processes.n, PROFILE_PROCESSES_MAX), n = 0;
    int r = ARRAY_RESERVE(recorder->processes, recorder->processes_capacity, n_max);
    if (r < 0)
        return r;

    LIST_FOREACH(branch, tree->branches) {
        pid_t worker = branch == tree->leader ? 0 : branch->member.worker.pid;
        LIST_FOREACH(process, branch->processes) {
            if (n == n_max || !process_has_name(process, tree_now(tree)))
                continue;

            bool spiked =
                at_spike && process->spike == process->weight + tree->workload->governor.sample.spike;
            at_spike &= !spiked;
            recorder->processes[n++] =
                (RecordedProcess){ process->pid, worker, process->name,
                                   spiked ? process->spike : process->weight,
                                   .subject = recorder->with_subjects ? process->subject : NULL };
            if (process->memory.rss_max > recorder->heaviest_rss) {
                recorder->heaviest_rss = process->memory.rss_max;
                string_copy(recorder->heaviest, sizeof(recorder->heaviest), process->name);
            }
        }
    }
    sample->processes = recorder->processes;
    sample->n_processes = n;
    return 0;
}

static void recorder_write(Recorder *recorder, const RecordedSample *sample)
{
    if (recording_write_sample(&recorder->writer, &recorder->line, sample) > 0 && recorder_send(recorder))
        recording_writer_commit(&recorder->writer, sample);
    text_clear(&recorder->line);
}

static void recorder_sample(Recorder *recorder, uint64_t spike)
{
    RecordedSample sample = { .totals = recorder_totals(recorder) };
    sample.totals.weight += spike;
    sample.totals.used += spike;
    if (recorder_list_processes(recorder, recorder->tree, spike > 0, &sample) >= 0)
        recorder_write(recorder, &sample);
}

static void on_stepped(Feature *feature, const Governor *governor)
{
    Recorder *recorder = CONTAINER_OF(feature, Recorder, feature);
    const Tree *tree = recorder->tree;

    if (!recorder->stepped)
        recorder->start_stall_usec = governor->sample.stall_usec;
    recorder->stepped = true;

    /* Until the command has been executed, its process is a copy of memgov. */
    recorder_begin(recorder);
    if (!tree->leader || (tree->leader->top && tree->leader->top->stat.forked))
        return;

    if (governor->sample.spike > 0)
        recorder_sample(recorder, governor->sample.spike);
    recorder_sample(recorder, 0);
}

/* The recording's header and last line already hold these facts. */
static bool decision_is_redundant(const Decision *decision)
{
    return decision->action == ACTION_START || decision->reason == REASON_NO_ENFORCEMENT ||
           (decision->action == ACTION_FINISH && decision->reason != REASON_OUT_OF_MEMORY);
}

static void on_logged(Feature *feature, const Event *event)
{
    Recorder *recorder = CONTAINER_OF(feature, Recorder, feature);
    Decision decision = *event->decision;
    char name[WORKER_NAME_SIZE];

    if (decision_is_redundant(&decision))
        return;

    if (decision.name && !recorder->with_subjects) {
        string_copy(name, MIN(sizeof(name), recorded_name_length(decision.name) + 1), decision.name);
        decision.name = name;
    }
    recorder_begin(recorder);
    recording_write_event(&recorder->line, recorder_totals(recorder).usec, &decision);
    recorder_send(recorder);
}

void recorder_finish(Recorder *recorder, int status, uint64_t missed)
{
    Totals totals = recorder_totals(recorder);
    recorder_begin(recorder);

    /* The kernel does not say which process it was. Most likely it was the largest so far. */
    if (missed > recorder->writer.peak) {
        RecordedProcess process = { .pid = recorder->launch->pid,
                                    .weight = missed,
                                    .name = recorder->heaviest[0] ? recorder->heaviest
                                                                  : recorder->facts.command };
        RecordedSample sample = { totals, &process, .n_processes = 1 };
        sample.totals.weight = sample.totals.used = missed;
        recorder_write(recorder, &sample);
    }
    recording_write_end(&recorder->line, &totals, status);
    recorder_send(recorder);
}

static void on_free(Feature *feature)
{
    Recorder *recorder = CONTAINER_OF(feature, Recorder, feature);

    int r = nonblock_writer_close(&recorder->file);
    if (r < 0)
        log_errno(r, "part of the recording %s is lost", recorder->path);
    recording_writer_done(&recorder->writer);
    text_done(&recorder->line);
    free(recorder->processes);
    free(recorder);
}

int recorder_attach(Launch *launch, const char *path, bool with_subjects, Recorder **ret)
{
    static const FeatureOps ops = { .logged = on_logged, .stepped = on_stepped, .free = on_free };
    Workload *workload = launch->workload;

    _cleanup_free_ Recorder *recorder = calloc(1, sizeof(Recorder));
    int r = recorder ? nonblock_writer_open_file(&recorder->file, workload->engine->event, path, O_TRUNC)
                     : -ENOMEM;
    if (r < 0)
        return log_errno(r, "cannot record to %s", path);

    RunFacts *facts = &recorder->facts;
    string_copy(facts->command, sizeof(facts->command), basename(launch->argv[0]));
    string_copy(facts->preset, sizeof(facts->preset), workload->policy->workload.preset ?: "");
    facts->observing = governor_observes(&workload->governor);
    facts->wall_clock_usec = wall_clock_usec();
    recorder->start_usec = now_usec();
    recorder->path = path;
    recorder->with_subjects = with_subjects;
    recorder->launch = launch;
    recorder->tree = &launch->tree;
    *ret = TAKE_PTR(recorder);
    workload_add_feature(workload, &(*ret)->feature, &ops);
    return 0;
}
