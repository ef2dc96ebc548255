#include "engine/workload.h"

#include <unistd.h>

#include "base/map.h"
#include "engine/idle-watch.h"
#include "linux/cgroup/host.h"
#include "linux/file.h"
#include "linux/timer.h"
#include "policy/policy-file.h"

/* With up to this many workers, each is measured at every step. */
#define SMALL_WORKLOAD 64

/* The pause after a step is this many times its duration, so a storm of events cannot take a whole CPU. */
#define REST_FACTOR 3
#define REST_MAX_USEC MSEC(20)

/* Events come in proportion to the workers, and so does the cost of each step. */
#define REST_PER_WORKER_USEC UINT64_C(50)

#define WARN_INTERVAL_USEC SECONDS(10)
/* The most warnings of one format in an interval, so that a fault in every unit does not flood the log. */
#define WARN_VARIANTS_MAX 4

static int on_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    workload_step(userdata);
    return 0;
}

static uint32_t host_name_hash(void)
{
    char name[256] = "";
    gethostname(name, sizeof(name) - 1);
    /* Names that differ in their last digit must differ in the top bits. */
    return (uint32_t)(hash_string(name) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

int workload_new(Engine *engine, Policy *policy, Workload **ret)
{
    Workload *workload = calloc(1, sizeof(Workload));
    if (!workload) {
        policy_free(policy);
        return -ENOMEM;
    }

    workload->engine = engine;
    workload->ceiling = workload->fallback = UNLIMITED;
    workload->due_usec = NEVER;
    workload->host_total = host_memory_total();
    governor_init(&workload->governor, policy);
    workload->governor.page_size = (uint64_t)getpagesize();
    workload->governor.sample.n_cpus = host_cpus();
    workload->governor.jitter_seed = host_name_hash();
    workload->governor.leak.scans = true;
    LIST_PREPEND(engine->workloads, workload);

    int r = workload_set_policy(workload, policy);
    if (r >= 0)
        r = timer_new(engine->event, on_timer, workload, &workload->timer);
    if (r < 0) {
        workload_free(workload);
        return r;
    }
    *ret = workload;
    return 0;
}

void workload_free(Workload *workload)
{
    LIST_FOREACH(feature, workload->features) {
        LIST_REMOVE(workload->features, feature);
        if (feature->ops->free)
            feature->ops->free(feature);
    }
    if (workload->source)
        workload->source->free(workload);

    smaps_scanner_done(workload);
    lock_client_done(workload);
    thread_pool_disown(workload->engine->threads, workload);
    LIST_REMOVE(workload->engine->workloads, workload);
    children_disown(&workload->engine->children, workload);
    sd_event_source_disable_unref(workload->timer);
    sd_event_source_disable_unref(workload->continuous.timer);
    governor_done(&workload->governor);
    problems_free(workload->problems);
    policy_free(workload->policy);
    free(workload);
}

int workload_set_policy(Workload *workload, Policy *policy)
{
    policy_free(workload->policy);
    workload->policy = policy;
    workload->window_clock = (WindowClock){ 0 };
    lock_client_policy_changed(workload);
    relief_policy_changed(workload);
    workload->governor.sample.budget = workload_budget(workload);
    int r = governor_set_policy(&workload->governor, policy);
    if (workload->source && workload->source->policy_changed)
        workload->source->policy_changed(workload);
    int started = continuous_reclaimer_configure(workload);
    return MIN(r, started);
}

void workload_add_feature(Workload *workload, Feature *feature, const FeatureOps *ops)
{
    *feature = (Feature){ .ops = ops };
    LIST_PREPEND(workload->features, feature);
}

Feature *workload_find_feature(const Workload *workload, const FeatureOps *ops)
{
    LIST_FOREACH(feature, workload->features)
        if (feature->ops == ops)
            return feature;
    return NULL;
}

int workload_add_member(Workload *workload, Member *member)
{
    member->workload = workload;
    return governor_add_worker(&workload->governor, &member->worker);
}

void workload_remove_member(Workload *workload, Member *member)
{
    reclaimer_forget(workload, &member->worker);
    continuous_reclaimer_forget(workload, &member->worker);
    smaps_scanner_forget(workload, &member->worker);
    idle_watch_forget(member);
    children_disown(&workload->engine->children, member);
    thread_pool_disown(workload->engine->threads, member);
    governor_remove_worker(&workload->governor, &member->worker);
    workload->source->member_free(member);
}

Member *workload_find_pid(const Workload *workload, pid_t pid)
{
    return workload->source->find_pid ? workload->source->find_pid(workload, pid) : NULL;
}

uint64_t workload_budget(const Workload *workload)
{
    uint64_t asked =
        amount_of(workload->policy->workload.budget, MIN(workload->ceiling, workload->host_total));
    uint64_t budget = MIN(asked, workload->ceiling);
    return budget == UNLIMITED ? workload->fallback : budget;
}

void workload_watch_psi(Workload *workload, Psi *psi, const char *cgroup)
{
    if (psi_open(psi, cgroup) < 0)
        workload_raise_no_pressure_data(workload);
    else
        psi_add_trigger(psi, workload->engine->event, workload->policy->pressure.threshold,
                        workload->policy->pressure.window_usec);
}

void workload_wake_by(Workload *workload, uint64_t usec)
{
    if (usec < workload->due_usec) {
        workload->due_usec = usec;
        timer_arm(workload->timer, usec);
    }
}

void workload_wake(Workload *workload)
{
    workload_wake_by(workload, workload->earliest_usec);
}

static void workload_observe(Workload *workload)
{
    Governor *governor = &workload->governor;
    Sample *sample = &governor->sample;

    sample->now_usec = now_usec();
    sample->budget = workload_budget(workload);
    sample->outer_limit = MIN(workload->ceiling, workload->fallback);
    host_sysinfo(&sample->swap_free, &sample->host_shared);
    /* Read anew at each step: a figure from before one worker's exit would get a second one recycled. */
    uint64_t shortfall =
        workload->host_reserve > 0 ? less_by(workload->host_reserve, host_memory_available()) : 0;
    sample->host_shortfall = workload->host_pages_only ? 0 : shortfall;
    sample->host_page_out = workload->host_pages_only ? shortfall : 0;
    window_clock_sample(&workload->window_clock, &workload->policy->recycle.window, wall_clock_usec(),
                        sample);
    sample->paused = workload->paused;
    sample->watch_only = workload->paused || sample->now_usec < workload->watch_only_until_usec;

    bool measure_all =
        governor->n_workers <= SMALL_WORKLOAD || sample->now_usec >= governor->want.measure_all_usec;
    workload->source->observe(workload, measure_all);
    reclaimer_sample(workload);
}

static void workload_act(Workload *workload)
{
    Governor *governor = &workload->governor;

    /* Lift limits and thaw first: a throttled or frozen worker cannot run its exit handler. */
    workload->source->reconcile(workload);
    lock_client_step(workload);
    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
        decision_apply(workload, decision);
    if (workload->source->applied)
        workload->source->applied(workload);
    reclaimer_review(workload);
    smaps_scanner_step(workload);
    LIST_FOREACH(feature, workload->features)
        if (feature->ops->stepped)
            feature->ops->stepped(feature, governor);

    governor->sample.stall_alarm = false;
    for (size_t i = governor_n_visited(governor); i-- > 0;) {
        Worker *worker = governor_visited(governor)[i];
        worker->sample.at_high = false;
        if (worker->sample.gone)
            workload_remove_member(workload, member_of(worker));
        else if (worker->want.question != QUESTION_NONE)
            member_ask(member_of(worker));
    }
    idle_watches_step(workload);
}

void workload_step(Workload *workload)
{
    Governor *governor = &workload->governor;
    proc_events_drain(&workload->engine->proc_events);
    bus_drain(&workload->engine->bus);
    workload->due_usec = NEVER;

    workload_observe(workload);
    governor_step(governor);
    workload_act(workload);
    workload_audit(workload);

    uint64_t now = now_usec(),
             rest_usec = MIN(REST_FACTOR * (now - governor->sample.now_usec), REST_MAX_USEC);
    workload->earliest_usec = now + MAX(rest_usec, governor->n_workers * REST_PER_WORKER_USEC);
    workload_wake_by(workload, governor->want.step_usec);
    if (workload->watch_only_until_usec > governor->sample.now_usec)
        workload_wake_by(workload, workload->watch_only_until_usec);
}

void workload_report(Workload *workload, const Decision *decision, const Outcome *outcome)
{
    Event event = {
        .time_usec = wall_clock_usec(),
        .workload = workload->policy->name,
        .service = workload->policy->match.pool && workload->named_units ? workload->named_units[0] : NULL,
        .governor = &workload->governor,
        .decision = decision,
        .outcome = outcome,
    };
    output_write(&workload->engine->output, &event);
    notifier_note(workload->engine, workload, &event);
    LIST_FOREACH(feature, workload->features)
        if (feature->ops->logged)
            feature->ops->logged(feature, &event);
}

static uint64_t hash_without_digits(const char *text)
{
    uint64_t hash = hash_string("");
    for (; *text; text++)
        if (*text < '0' || *text > '9')
            hash = hash_bytes(hash, text, 1);
    return hash;
}

/* Returns whether to log it. A full table forgets its oldest entry, so no warning hides another kind. */
static bool warning_admit(Workload *workload, const char *format, const char *text)
{
    uint64_t now = now_usec(), text_hash = hash_without_digits(text);
    Warning *oldest = workload->warnings;
    unsigned n_variants = 0;

    ARRAY_FOREACH(warning, workload->warnings, ELEMENTSOF(workload->warnings)) {
        if (now < warning->quiet_until_usec && streq(warning->format, format) &&
            (warning->text_hash == text_hash || ++n_variants == WARN_VARIANTS_MAX))
            return false;
        if (warning->quiet_until_usec < oldest->quiet_until_usec)
            oldest = warning;
    }
    *oldest = (Warning){ format, text_hash, now + WARN_INTERVAL_USEC };
    return true;
}

void workload_warn_ratelimited(Workload *workload, Reason reason, int error, const char *format, ...)
{
    Text text = TEXT_FIXED(1024);
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    if (error < 0)
        text_addf(&text, ": %s", strerror(-error));
    if (warning_admit(workload, format, text.data))
        workload_report(workload, &(Decision){ .action = ACTION_WARN, .reason = reason, .detail = text.data },
                        NULL);
}
