/* What `memgov scan` finds on the host. scan_run() has its stages in order. */
#pragma once

#include "base/text-layout.h"
#include "cmd/ctl/scan/processes.h"
#include "policy/policy.h"

#define LACKS_MAX 4
#define UNIT_WORD_SIZE 16

/* What the policy that `scan` writes does about growth, once it is enforced. */
typedef enum Remedy {
    REMEDY_NO_POLICY,
    REMEDY_WARN,
    REMEDY_RECYCLE, /* one worker, in its preset's way */
    REMEDY_RESTART,
} Remedy;

typedef struct Lack {
    const char *name;
    char *finding, *fix;
} Lack;

/* Only the properties that matter to a service are asked for. The rest stay zero. */
typedef struct UnitFacts {
    char type[UNIT_WORD_SIZE], restart[UNIT_WORD_SIZE], kill_mode[UNIT_WORD_SIZE];
    bool delegated, has_timer, has_default_dependencies;
    unsigned n_unanswered;
} UnitFacts;

/* A service, a container, a family of units, or on a host without systemd a process tree. */
struct ScanService {
    char *name;
    char *unit;      /* of a family, the first; or NULL */
    char *container; /* with `unit` too, if that wraps it */
    char *pid_file;
    char *cgroup;
    ScanProcess *processes;
    size_t n_units;
    uint64_t weight;
    bool is_accounted; /* its cgroup gave the weight */
    bool is_podman, auto_remove, hides_container;

    const ScanProcess *top, *leader;
    const ScanProcess *fragile; /* one that must never be ended, or NULL */
    const char *program;
    unsigned n_workers;
    const Policy *preset;
    const Policy *relief_preset; /* for its runtime; it says nothing about ending the service */
    bool is_system;

    const Policy *policy; /* that matches it already */
    bool is_under_run;

    UnitFacts facts;
    bool listens;
    Remedy remedy;
    const char *why; /* no more is done than that; or NULL */
    Lack lacks[LACKS_MAX];
    size_t n_lacks;
    char *written; /* the path of its new policy */
};

typedef struct Policies {
    Policy **items;
    size_t n, capacity;
} Policies;

typedef struct Scan {
    ScanProcesses processes;
    ScanService **services;
    size_t n_services, capacity;
    Policies presets, policies;
    char **notes; /* what could not be seen */
} Scan;

#define SERVICE_FOREACH(service, scan)                   \
    for (ScanService **at_ = (scan)->services, *service; \
         at_ && at_ < (scan)->services + (scan)->n_services && (service = *at_); at_++)
#define PROCESS_FOREACH(process, service) \
    for (ScanProcess *process = (service)->processes; process; process = process->next_in_service)

/* scan.c */
int scan_run(Scan *scan, const char *directory);
void scan_done(Scan *scan);
void scan_note(Scan *scan, const char *format, ...) _printf_(2, 3);
ScanService *scan_add(Scan *scan, const char *name);
/* Frees the services that have no process left. */
void scan_sweep(Scan *scan);
void service_disown_processes(ScanService *service);

/* find.c */
int services_find(Scan *scan);

/* known.c: the presets, and the policies of the daemon and of `directory`, which may be NULL */
int presets_load(Scan *scan);
int policies_match(Scan *scan, const char *directory);

/* shape.c */
bool scan_process_has_preset(const Scan *scan, const ScanProcess *process);
void service_find_top(ScanService *service);
void service_find_shape(const Scan *scan, ScanService *service);
int families_merge(Scan *scan);

static inline bool preset_is_for_pool(const Policy *preset)
{
    return preset && (preset->recycle.method == RECYCLE_SIGNAL || preset->recycle.method == RECYCLE_COMMAND);
}

static inline bool preset_only_relieves(const Policy *preset)
{
    return preset->relief.method != RELIEF_NONE && preset->recycle.method == RECYCLE_NONE;
}

/* The preset to show for it, or NULL. */
static inline const Policy *service_preset(const ScanService *service)
{
    return service->preset ?: service->relief_preset;
}

static inline bool service_is_pool(const ScanService *service)
{
    return service->n_workers > 0 || preset_is_for_pool(service->preset);
}

/* Whether memgov can reach its workers, and knows how to recycle one. */
static inline bool service_has_pool_preset(const ScanService *service)
{
    return preset_is_for_pool(service->preset) && !service->container && !service->fragile;
}

/* unit-facts.c */
int unit_facts_read(Scan *scan);

/* plan.c */
void services_plan(Scan *scan);

static inline bool service_wants_policy(const ScanService *service)
{
    return service->remedy != REMEDY_NO_POLICY && !service->policy && !service->is_under_run;
}

/* write.c: it logs its errors */
int policies_write(Scan *scan, const char *directory);

/* show.c */
ShortText service_shape_text(const ScanService *service);
void scan_show(const Scan *scan, const char *directory, TextLayout *layout);
void scan_write_json(const Scan *scan, Text *out);
