#include "cmd/report/recording/profile.h"

#include "base/list.h"
#include "base/text.h"
#include "cmd/report/recording/program-name.h"
#include "cmd/report/recording/timeline.h"

#define FIRST_MARK_USEC SECONDS(2)

struct ProfileWorker {
    pid_t pid;
    uint64_t weight;
    size_t n_processes;
    bool touched;
    ProfileWorker *next, *prev;
};

typedef struct ProfileProcess {
    Program *program;
    ProfileWorker *worker; /* or NULL */
    char subject[WORKER_NAME_SIZE];
    uint64_t born_usec, weight, peak;
    /* `peak` is noted at the ages 2 s, 4 s, 8 s and so on; the marks are the last two such values. */
    uint64_t next_mark_usec, older_mark, newer_mark;
} ProfileProcess;

Profile *profile_new(void)
{
    Profile *profile = calloc(1, sizeof(Profile));
    if (!profile)
        return NULL;

    profile->last.budget = UNLIMITED;
    profile->column_usec = MSEC(1);
    timeline_extend(profile, 0);
    return profile;
}

void profile_free(Profile *profile)
{
    map_free_values(&profile->processes);
    map_free_values(&profile->workers);
    map_free_values(&profile->programs_by_name);
    free(profile);
}

/* Allocates a zeroed value and puts it in the map. */
static void *map_put_new(Map *map, uint64_t key, size_t size)
{
    _cleanup_free_ void *value = calloc(1, size);
    return value && map_put(map, key, value) >= 0 ? TAKE_PTR(value) : NULL;
}

void profile_advance(Profile *profile, uint64_t usec)
{
    profile->last.usec = MAX(profile->last.usec, usec);
    timeline_extend(profile, profile->last.usec);
}

const Program *profile_find_program(const Profile *profile, const char *name)
{
    return map_get(&profile->programs_by_name, hash_string(name));
}

static Program *profile_get_program(Profile *profile, const char *full_name)
{
    char name[PROGRAM_NAME_SIZE];
    string_copy(name, sizeof(name), full_name);
    name[program_name_length(name)] = '\0';
    if (profile->n_programs + 1 >= PROFILE_PROGRAMS_MAX && !profile_find_program(profile, name))
        string_copy(name, sizeof(name), "(others)");

    Program *program = map_get(&profile->programs_by_name, hash_string(name));
    if (program)
        return program;

    program = map_put_new(&profile->programs_by_name, hash_string(name), sizeof(Program));
    if (program) {
        string_copy(program->name, sizeof(program->name), name);
        profile->programs[profile->n_programs++] = program;
    }
    return program;
}

/* Queues the worker for profile_add_sample(), when all its processes' weights are up to date. */
static void worker_touch(Profile *profile, ProfileWorker *worker)
{
    if (!worker->touched)
        LIST_PREPEND(profile->touched_workers, worker);
    worker->touched = true;
}

static void process_leave_worker(Profile *profile, ProfileProcess *process)
{
    ProfileWorker *worker = TAKE_PTR(process->worker);
    if (!worker)
        return;

    worker->weight -= process->weight;
    if (--worker->n_processes == 0) {
        if (worker->touched)
            LIST_REMOVE(profile->touched_workers, worker);
        map_remove(&profile->workers, (uint64_t)worker->pid);
        free(worker);
    }
}

static int process_join_worker(Profile *profile, ProfileProcess *process, pid_t pid)
{
    process_leave_worker(profile, process);
    if (pid == 0)
        return 0;

    ProfileWorker *worker = map_get(&profile->workers, (uint64_t)pid);
    if (!worker)
        worker = map_put_new(&profile->workers, (uint64_t)pid, sizeof(ProfileWorker));
    if (!worker)
        return -ENOMEM;

    worker->pid = pid;
    worker->weight += process->weight;
    worker->n_processes++;
    process->worker = worker;
    return 0;
}

static void process_set_weight(ProfileProcess *process, uint64_t weight, uint64_t now_usec)
{
    for (; now_usec - process->born_usec >= process->next_mark_usec; process->next_mark_usec *= 2) {
        process->older_mark = process->newer_mark;
        process->newer_mark = process->peak;
    }

    process->program->weight += weight - process->weight;
    process->program->largest = MAX(process->program->largest, weight);
    if (process->worker)
        process->worker->weight += weight - process->weight;
    process->weight = weight;
    process->peak = MAX(process->peak, weight);
}

static const char *process_name(const ProfileProcess *process)
{
    return *process->subject ? process->subject : process->program->name;
}

/* A unit recurs in each recording of a history, and is ranked once. Returns false if it has been heavier. */
static bool process_unrank(Profile *profile, const ProfileProcess *process)
{
    ARRAY_FOREACH(place, profile->heaviest, profile->n_heaviest)
        if (place->program == process->program && streq(place->subject, process->subject)) {
            if (place->peak >= process->peak)
                return false;
            memmove(place, place + 1,
                    (size_t)(profile->heaviest + --profile->n_heaviest - place) * sizeof(*place));
            break;
        }
    return true;
}

static void process_rank(Profile *profile, const ProfileProcess *process)
{
    if (profile->is_history && !process_unrank(profile, process))
        return;

    size_t at = profile->n_heaviest;
    while (at > 0 && profile->heaviest[at - 1].peak < process->peak)
        at--;
    if (at == PROFILE_HEAVIEST_MAX || process->peak == 0)
        return;

    profile->n_heaviest = MIN(profile->n_heaviest + 1, PROFILE_HEAVIEST_MAX);
    ProcessPeak *place = &profile->heaviest[at];
    memmove(place + 1, place, (profile->n_heaviest - at - 1) * sizeof(*place));
    *place = (ProcessPeak){ process->program, .peak = process->peak,
                            .usec = profile->last.usec - process->born_usec };
    string_copy(place->subject, sizeof(place->subject), process->subject);
}

static void process_end(Profile *profile, ProfileProcess *process)
{
    if (process->worker && process->peak > profile->heaviest_sound_worker &&
        !profile_find_leaker(profile, process_name(process), false))
        profile->heaviest_sound_worker = process->peak;
    if (!process->worker)
        profile->heaviest_leader = MAX(profile->heaviest_leader, process->peak);
    process_rank(profile, process);
    process_set_weight(process, 0, profile->last.usec);
    process_leave_worker(profile, process);
    process->program->n_alive--;

    uint64_t older_mark_usec = process->next_mark_usec / 4;
    if (older_mark_usec >= FIRST_MARK_USEC && !profile->is_history) {
        process->program->late_gain += (double)(process->peak - process->older_mark);
        process->program->late_usec += (double)(profile->last.usec - process->born_usec - older_mark_usec);
    }
}

int profile_end_process(Profile *profile, pid_t pid)
{
    _cleanup_free_ ProfileProcess *process = map_get(&profile->processes, (uint64_t)pid);
    if (!process)
        return -ESRCH;

    process_end(profile, process);
    map_remove(&profile->processes, (uint64_t)pid);
    return 0;
}

int profile_name_process(Profile *profile, pid_t pid, const char *name, const char *subject, pid_t worker)
{
    Program *program = profile_get_program(profile, name);
    if (!program)
        return -ENOMEM;

    ProfileProcess *process = map_get(&profile->processes, (uint64_t)pid);
    if (!process || process->program != program) {
        profile_end_process(profile, pid);
        if (profile->processes.n >= PROFILE_PROCESSES_MAX)
            return -E2BIG;
        process = map_put_new(&profile->processes, (uint64_t)pid, sizeof(ProfileProcess));
        if (!process)
            return -ENOMEM;

        process->program = program;
        process->born_usec = profile->last.usec;
        process->next_mark_usec = FIRST_MARK_USEC;
        program->n_started++;
        program->n_alive++;
    }
    string_copy(process->subject, sizeof(process->subject), subject);
    return process_join_worker(profile, process, worker);
}

int profile_weigh_process(Profile *profile, pid_t pid, uint64_t weight)
{
    ProfileProcess *process = map_get(&profile->processes, (uint64_t)pid);
    if (!process)
        return -ESRCH;

    process_set_weight(process, weight, profile->last.usec);
    if (process->worker)
        worker_touch(profile, process->worker);
    return 0;
}

void profile_add_sample(Profile *profile, const Totals *totals)
{
    bool is_peak = totals->weight > profile->peak;
    uint64_t now_usec = profile->last.usec;

    profile->last = *totals;
    profile->last.usec = now_usec;
    profile->peak_used = MAX(profile->peak_used, totals->used);
    profile->n_workers_max = MAX(profile->n_workers_max, profile->workers.n);
    if (is_peak) {
        profile->peak = totals->weight;
        profile->peak_usec = now_usec;
    }

    for (size_t i = 0; i < profile->n_programs; i++) {
        Program *program = profile->programs[i];
        program->peak = MAX(program->peak, program->weight);
        program->n_max = MAX(program->n_max, program->n_alive);
        if (is_peak) {
            program->at_peak = program->weight;
            program->n_at_peak = program->n_alive;
        }
    }
    LIST_FOREACH(worker, profile->touched_workers) {
        profile->heaviest_worker = MAX(profile->heaviest_worker, worker->weight);
        worker->touched = false;
    }
    profile->touched_workers = NULL;
    timeline_sample(profile, now_usec);
}

void profile_add_period(Profile *profile, const Totals *totals, uint64_t from_usec, uint64_t peak_usec)
{
    bool is_peak = totals->weight > profile->peak;

    profile_add_sample(profile, totals);
    timeline_sample(profile, from_usec);
    profile->recorded_usec += less_by(profile->last.usec, from_usec);
    if (is_peak)
        profile->peak_usec = MIN(peak_usec, profile->last.usec);
}

int profile_mark_leak(Profile *profile, pid_t pid, uint64_t growth, uint64_t base)
{
    const ProfileProcess *process = map_get(&profile->processes, (uint64_t)pid);
    if (!process)
        return -ESRCH;

    Leaker leaker = { .program = process->program,
                      .is_leader = !process->worker,
                      .growth = growth,
                      .base = base,
                      .peak = process->weight,
                      .last_usec = profile->last.usec };
    string_copy(leaker.name, sizeof(leaker.name), process_name(process));
    profile_add_leaker(profile, &leaker);
    return 0;
}

void profile_reset_peaks(Profile *profile)
{
    profile->n_heaviest = 0;
    profile->heaviest_sound_worker = profile->heaviest_leader = 0;
    ARRAY_FOREACH(program, profile->programs, profile->n_programs)
        (*program)->largest = 0;
    MAP_FOREACH(entry, &profile->processes) {
        ProfileProcess *process = entry->value;
        process->peak = process->weight;
        process->program->largest = MAX(process->program->largest, process->weight);
    }
}

void profile_end_processes(Profile *profile)
{
    MAP_FOREACH(entry, &profile->processes)
        process_end(profile, entry->value);
    map_free_values(&profile->processes);
    profile->last.weight = profile->last.used = 0;
}

static int program_compare(const void *left, const void *right)
{
    const Program *a = *(Program *const *)left, *b = *(Program *const *)right;

    if (a->at_peak != b->at_peak)
        return a->at_peak > b->at_peak ? -1 : 1;
    if (a->peak != b->peak)
        return a->peak > b->peak ? -1 : 1;
    return strcmp(a->name, b->name);
}

void profile_finish(Profile *profile)
{
    Totals last = profile->last;
    profile_end_processes(profile);
    profile->last = last;
    profile_sort_leakers(profile);
    qsort(profile->programs, profile->n_programs, sizeof(Program *), program_compare);

    /* These ran only before the time that was asked for. */
    while (profile->is_history && profile->n_programs > 0 &&
           profile->programs[profile->n_programs - 1]->peak == 0)
        profile->n_programs--;
}

static uint64_t profile_attributed(const Profile *profile)
{
    uint64_t sum = 0;
    ARRAY_FOREACH(program, profile->programs, profile->n_programs)
        sum += (*program)->at_peak;
    return sum;
}

uint64_t profile_unattributed(const Profile *profile)
{
    return less_by(profile->peak, profile_attributed(profile));
}

unsigned profile_share(const Profile *profile, uint64_t bytes)
{
    /* Processes are measured at different times, so their sum may exceed the tree's weight. */
    uint64_t whole = MAX(profile->peak, profile_attributed(profile));
    return whole > 0 ? (unsigned)((double)MIN(bytes, whole) / (double)whole * PERCENT(100)) : 0;
}

bool program_growth(const Program *program, int64_t *ret)
{
    if (program->late_usec <= 0)
        return false;

    *ret = (int64_t)(program->late_gain / program->late_usec * (double)MINUTES(1));
    return true;
}
