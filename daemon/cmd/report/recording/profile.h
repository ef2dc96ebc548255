/*
 * Where a run's memory went, summed up from its recording in one pass.
 * A profile's size does not depend on the length of the run.
 */
#pragma once

#include "base/map.h"
#include "core/reason.h"
#include "core/types.h"

#define PROGRAM_NAME_SIZE 128
#define PROFILE_PROGRAMS_MAX 1024   /* the last, "(others)", sums up any further programs */
#define PROFILE_PROCESSES_MAX 65536 /* alive at once */
#define PROFILE_EVENTS_MAX 200      /* listed; all are counted */
#define PROFILE_HEAVIEST_MAX 64     /* processes whose peaks are kept */
#define TIMELINE_COLUMNS 1024

/* All the processes that have one name, versions aside. */
typedef struct Program {
    char name[PROGRAM_NAME_SIZE];
    uint64_t weight;  /* of all its processes, now */
    uint64_t peak;    /* the maximum of `weight` */
    uint64_t at_peak; /* `weight` when the whole process tree was heaviest */
    uint64_t largest; /* the maximum weight of a single process */
    uint64_t n_started, n_alive, n_max, n_at_peak;
    double late_gain, late_usec; /* summed over ended processes; see program_growth() */
    uint64_t columns[TIMELINE_COLUMNS];
} Program;

typedef struct ProcessPeak {
    const Program *program;
    char subject[WORKER_NAME_SIZE]; /* the file that it worked on, or "" */
    uint64_t peak, usec;            /* `usec` is how long it ran */
} ProcessPeak;

/* One column of the timeline, with the values of its heaviest sample. Program.columns has the parts. */
typedef struct TimeBucket {
    uint64_t weight, used, budget;
    uint32_t actions; /* a bit for each Action taken meanwhile */
    bool sampled;     /* if false, the values are those of the last earlier sample */
} TimeBucket;

typedef struct ProfileEvent {
    uint64_t usec, bytes, limit;
    Action action;
    char reason[32];
    pid_t pid;
    char name[PROGRAM_NAME_SIZE];
} ProfileEvent;

/* What is known of a run when it starts. */
typedef struct RunFacts {
    char command[PROGRAM_NAME_SIZE]; /* without its arguments */
    char preset[WORKER_NAME_SIZE];
    char backend[16];
    uint64_t wall_clock_usec;
    bool observing; /* a dry run: no action was carried out */
} RunFacts;

/* The whole process tree at one moment. */
typedef struct Totals {
    uint64_t usec; /* since the start */
    uint64_t weight, used, budget, stall_usec;
} Totals;

typedef struct ProfileWorker ProfileWorker;

typedef struct Profile {
    RunFacts facts;
    Totals last;
    uint64_t peak, peak_usec, peak_used;
    uint64_t heaviest_worker;
    bool complete; /* the recording has its last line */
    int status;    /* the command's exit status, if complete */

    Program *programs[PROFILE_PROGRAMS_MAX]; /* once finished, by their share of the peak */
    size_t n_programs;

    ProcessPeak heaviest[PROFILE_HEAVIEST_MAX]; /* of the processes that have ended, heaviest first */
    size_t n_heaviest;

    TimeBucket columns[TIMELINE_COLUMNS];
    size_t n_columns;
    uint64_t column_usec;

    uint64_t n_actions[N_ACTIONS];
    ProfileEvent events[PROFILE_EVENTS_MAX];
    size_t n_events;

    Map processes, workers, programs_by_name;
    ProfileWorker *touched_workers;
} Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);
DEFINE_CLEANUP(Profile, profile_free)

/* Sets the time of the calls that follow. An earlier time is ignored. */
void profile_advance(Profile *profile, uint64_t usec);

/* A process started, or changed its program or its worker (0 for none). -E2BIG: too many are alive. */
int profile_name_process(Profile *profile, pid_t pid, const char *name, const char *subject, pid_t worker);
/* These return -ESRCH for a process that was never named. */
int profile_weigh_process(Profile *profile, pid_t pid, uint64_t weight);
int profile_end_process(Profile *profile, pid_t pid);
/* Call this after applying a sample's changes to the processes. */
void profile_add_sample(Profile *profile, const Totals *totals);

void profile_add_event(Profile *profile, const ProfileEvent *event);
void profile_finish(Profile *profile);

const Program *profile_find_program(const Profile *profile, const char *name);
/* The part of the peak that no process accounts for, such as files in tmpfs. */
uint64_t profile_unattributed(const Profile *profile);
/* Bytes as a share of the peak. */
unsigned profile_share(const Profile *profile, uint64_t bytes);
uint64_t profile_count_actions(const Profile *profile);

/*
 * How fast a process's peak rose in the last half to three quarters of its run time, in bytes a minute.
 * That leaves out start-up and a garbage collector's ups and downs. False if no process ran long enough.
 */
bool program_growth(const Program *program, int64_t *ret);
