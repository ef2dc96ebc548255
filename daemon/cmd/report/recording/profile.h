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
#define PROFILE_LEAKERS_MAX 256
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
    bool dry_run;
    char reason[32];
    pid_t pid;
    char name[PROGRAM_NAME_SIZE];
} ProfileEvent;

/* The workers of one name, or the leader, that the daemon found leaking. */
typedef struct Leaker {
    char name[PROGRAM_NAME_SIZE];
    const Program *program;
    bool is_leader;
    uint64_t growth;     /* the fastest, in bytes a minute */
    uint64_t base, peak; /* its weight before it leaked, and the most since */
    uint64_t last_usec;  /* when it was last seen to leak */
} Leaker;

/* What is known of a run when it starts. */
typedef struct RunFacts {
    char command[PROGRAM_NAME_SIZE]; /* without its arguments */
    char preset[WORKER_NAME_SIZE];
    char unit[PROGRAM_NAME_SIZE]; /* a pool's service, or "" */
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
    bool is_history;        /* it joins the daemon's recordings of the workload `facts.command` */
    bool is_part;           /* of a history: only one unit of the workload, which `facts.command` names */
    uint64_t recorded_usec; /* of a history: the time that its samples cover */
    Totals last;
    uint64_t peak, peak_usec, peak_used;
    uint64_t heaviest_worker, n_workers_max;
    uint64_t heaviest_leader;       /* once finished: of the processes that are in no worker */
    uint64_t heaviest_sound_worker; /* once finished: of those whose name is no leaker's */
    bool complete;                  /* the recording has its last line */
    int status;                     /* the command's exit status, if complete */

    Program *programs[PROFILE_PROGRAMS_MAX]; /* once finished, by their share of the peak */
    size_t n_programs;

    ProcessPeak heaviest[PROFILE_HEAVIEST_MAX]; /* of the processes that have ended, heaviest first */
    size_t n_heaviest;

    TimeBucket columns[TIMELINE_COLUMNS];
    size_t n_columns;
    uint64_t column_usec;

    Leaker leakers[PROFILE_LEAKERS_MAX]; /* once finished, fastest first */
    size_t n_leakers;

    uint64_t n_actions[N_ACTIONS];
    uint64_t n_dry_actions[N_ACTIONS]; /* those among them that were not carried out */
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

/* The same, for a sample that holds the peaks since `from_usec`. */
void profile_add_period(Profile *profile, const Totals *totals, uint64_t from_usec, uint64_t peak_usec);
int profile_mark_leak(Profile *profile, pid_t pid, uint64_t growth, uint64_t base);
/* Forgets what the processes weighed until now. */
void profile_reset_peaks(Profile *profile);
/* Nothing runs until the next sample. */
void profile_end_processes(Profile *profile);

void profile_finish(Profile *profile);

const Program *profile_find_program(const Profile *profile, const char *name);
/* The part of the peak that no process accounts for, such as files in tmpfs. */
uint64_t profile_unattributed(const Profile *profile);
/* Bytes as a share of the peak. */
unsigned profile_share(const Profile *profile, uint64_t bytes);

/* profile-events.c */
void profile_add_event(Profile *profile, const ProfileEvent *event);
/* For events of which only the number is known. */
void profile_count_events(Profile *profile, Action action, uint64_t n);
uint64_t profile_count_actions(const Profile *profile);
/* Merges it with the leaker of the same name. */
void profile_add_leaker(Profile *profile, const Leaker *leaker);
Leaker *profile_find_leaker(Profile *profile, const char *name, bool is_leader);
void profile_sort_leakers(Profile *profile);

/*
 * How fast a process's peak rose in the last half to three quarters of its run time, in bytes a minute.
 * That leaves out start-up and a garbage collector's ups and downs. False if no process ran long enough.
 */
bool program_growth(const Program *program, int64_t *ret);
