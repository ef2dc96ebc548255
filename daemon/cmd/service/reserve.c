#include "cmd/service/reserve.h"

#include "base/map.h"
#include "linux/cgroup/host.h"
#include "linux/file.h"
#include "linux/timer.h"

/* Available memory is read again before an allocation at this rate could reach the reserve. */
#define FASTEST_BYTES_PER_SECOND GIB(1)
#define POLL_MIN_USEC MSEC(200)
#define POLL_MAX_USEC SECONDS(10)

/* How long a workload may take to start freeing memory, or between two actions that free some. */
#define RELIEF_WAIT_USEC SECONDS(3)
#define REPEAT_USEC MINUTES(5)

#define RESERVE_MAX PERCENT(75)

/* Marks a workload that has been asked in this shortage. */
typedef struct HostRequest {
    Feature feature;
    Reserve *reserve;
} HostRequest;

static void host_request_note(Feature *feature, const Event *event)
{
    Action action = event->decision->action;
    bool frees = action == ACTION_RECYCLED || action == ACTION_RECLAIM || action == ACTION_THROTTLE ||
                 action == ACTION_RELIEVED;
    /* The summary of reclaim.continuous is about the past, so the host has nothing to wait for. */
    if (frees && event->decision->reason != REASON_COLD && !event_is_dry_run(event))
        CONTAINER_OF(feature, HostRequest, feature)->reserve->relief_deadline_usec =
            now_usec() + RELIEF_WAIT_USEC;
}

static void host_request_free(Feature *feature)
{
    free(CONTAINER_OF(feature, HostRequest, feature));
}

static const FeatureOps host_request_ops = { .logged = host_request_note, .free = host_request_free };

static void host_requests_drop(Reserve *reserve)
{
    reserve->relief_deadline_usec = 0;
    holder_search_stop(&reserve->holder);
    LIST_FOREACH(workload, reserve->engine->workloads) {
        Feature *feature = workload_find_feature(workload, &host_request_ops);
        if (feature) {
            LIST_REMOVE(workload->features, feature);
            host_request_free(feature);
            workload->host_reserve = 0;
            workload->host_pages_only = false;
            workload_wake(workload);
        }
    }
}

/* The lowest priority comes first, and then the workload that uses the most memory. */
static bool workload_goes_before(const Workload *a, const Workload *b)
{
    int of_a = a->policy->workload.priority, of_b = b->policy->workload.priority;
    return of_a != of_b ? of_a < of_b : a->governor.sample.used > b->governor.sample.used;
}

static Workload *workload_next(const Engine *engine)
{
    Workload *next = NULL;
    LIST_FOREACH(workload, engine->workloads)
        if (workload->governor.sample.used > 0 &&
            (workload->host_reserve == 0 || workload->host_pages_only) &&
            (!next || workload_goes_before(workload, next)))
            next = workload;
    return next;
}

static bool workload_can_free(const Workload *workload)
{
    const Policy *policy = workload->policy;
    bool has_method = policy->recycle.method != RECYCLE_NONE || policy->throttle.method != THROTTLE_NONE ||
                      policy->relief.method != RELIEF_NONE ||
                      (policy->reclaim.enabled && workload->governor.sample.swap_free > 0);
    return has_method && !workload->paused && !governor_observes(&workload->governor);
}

static void host_request_make(Reserve *reserve, Workload *workload, bool pages_only)
{
    if (!workload_find_feature(workload, &host_request_ops)) {
        HostRequest *request = malloc(sizeof(HostRequest));
        if (!request)
            return;
        request->reserve = reserve;
        workload_add_feature(workload, &request->feature, &host_request_ops);
    }
    workload->host_reserve = reserve->bytes;
    workload->host_pages_only = pages_only;
    workload_wake(workload);
}

static bool workload_is_left_to_page(const Workload *workload)
{
    const Sample *sample = &workload->governor.sample;
    return workload->host_reserve == 0 && workload->policy->reclaim.enabled && workload->reclaimer.possible &&
           sample->swap_free > 0 && sample->used > 0 && workload_can_free(workload);
}

/* Asks all workloads of the next priority to page out. Returns false if there is none. */
static bool page_out_ask(Reserve *reserve)
{
    const Workload *next = NULL;
    LIST_FOREACH(workload, reserve->engine->workloads)
        if (workload_is_left_to_page(workload) && (!next || workload_goes_before(workload, next)))
            next = workload;
    if (!next)
        return false;

    LIST_FOREACH(workload, reserve->engine->workloads)
        if (workload_is_left_to_page(workload) &&
            workload->policy->workload.priority == next->policy->workload.priority)
            host_request_make(reserve, workload, true);
    reserve->relief_deadline_usec = now_usec() + RELIEF_WAIT_USEC;
    return true;
}

static void workload_ask(Reserve *reserve, Workload *workload, uint64_t available)
{
    host_request_make(reserve, workload, false);
    reserve->relief_deadline_usec = now_usec() + (workload_can_free(workload) ? RELIEF_WAIT_USEC : 0);

    /* A host that stays near its reserve asks the same workload again and again, so limit the log. */
    uint64_t now = now_usec(), name = hash_string(workload->policy->name);
    if (name == reserve->asked && now < reserve->asked_usec + MINUTES(1))
        return;
    reserve->asked = name;
    reserve->asked_usec = now;

    Text text = TEXT_FIXED(256);
    text_addf(
        &text,
        "%s is available, below its reserve of %s, and at priority %d this workload is next to free memory",
        format_size(available).text, format_size(reserve->bytes).text, workload->policy->workload.priority);
    workload_report(workload,
                    &(Decision){ ACTION_WARN, REASON_HOST_SHORT, .bytes = available, .detail = text.data },
                    NULL);
}

static void exhaustion_report(Reserve *reserve, uint64_t available)
{
    uint64_t now = now_usec();
    if (reserve->logged_usec > 0 && now < reserve->logged_usec + REPEAT_USEC)
        return;
    reserve->logged_usec = now;

    Text text = TEXT_FIXED(256);
    text_addf(&text, "%s is available, below its reserve of %s, and no workload can free more",
              format_size(available).text, format_size(reserve->bytes).text);
    engine_report(reserve->engine, "memgov",
                  &(Decision){ ACTION_WARN, REASON_HOST_SHORT, .bytes = available, .detail = text.data });
}

/* Whether a worker is being paged out, or is being recycled and has yet to exit. */
static bool workload_is_freeing(const Workload *workload)
{
    WORKER_FOREACH(worker, &workload->governor)
        if ((worker->recycle.phase > PHASE_RUNNING && worker->recycle.phase < PHASE_KILLED) ||
            (workload->host_pages_only && worker->reclaim.pending > 0))
            return true;
    return false;
}

static void shortage_step(Reserve *reserve, uint64_t available)
{
    uint64_t now = now_usec();
    holder_search_step(&reserve->holder, reserve->bytes - available);
    LIST_FOREACH(workload, reserve->engine->workloads)
        if (workload_find_feature(workload, &host_request_ops) && workload_is_freeing(workload))
            reserve->relief_deadline_usec = now + RELIEF_WAIT_USEC;

    /* Gentler remedies take seconds, which a host that has lost half its reserve may not have. */
    bool is_urgent = available < reserve->bytes / 2, is_due = now >= reserve->relief_deadline_usec;
    if (!is_urgent && (!is_due || page_out_ask(reserve)))
        return;

    Workload *next = workload_next(reserve->engine);
    if (shedder_relieve(reserve->shedder, available, next ? next->policy->workload.priority : INT_MAX) ||
        !is_due)
        return;
    if (next)
        workload_ask(reserve, next, available);
    else
        exhaustion_report(reserve, available);
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Reserve *reserve = userdata;
    uint64_t available = host_memory_available(), now = now_usec();

    if (available < reserve->bytes)
        shortage_step(reserve, available);
    else if (reserve->relief_deadline_usec > 0)
        host_requests_drop(reserve);

    uint64_t wait_usec = less_by(available, reserve->bytes) / (FASTEST_BYTES_PER_SECOND / SECONDS(1));
    timer_arm(timer, now + CLAMP(wait_usec, POLL_MIN_USEC, POLL_MAX_USEC));
    return 0;
}

int reserve_set(Reserve *reserve, Engine *engine, Shedder *shedder, Amount amount)
{
    reserve_done(reserve);
    *reserve = (Reserve){ .engine = engine,
                          .shedder = shedder,
                          .holder.engine = engine,
                          .bytes = amount_of(amount, host_memory_total()) };
    problems_remove(&engine->problems, REASON_BAD_POLICY, "host.reserve");
    if (reserve->bytes == 0)
        return 0;

    /* A reserve copied from a larger host could never be met, and workers would be recycled for ever. */
    uint64_t total = host_memory_total();
    if (reserve->bytes > share_of(total, RESERVE_MAX)) {
        Text text = TEXT_FIXED(256);
        text_addf(&text, "host.reserve = %s is more than %s of this host's %s, so no reserve is kept",
                  format_size(reserve->bytes).text, format_share(RESERVE_MAX).text, format_size(total).text);
        engine_raise(engine, &(Problem){ REASON_BAD_POLICY, "host.reserve", "lower it, or give it as a share",
                                         .message = text.data });
        reserve->bytes = 0;
        return 0;
    }

    /* After a start or a reload, the workloads need a moment to be found and weighed. */
    int r = timer_new(engine->event, on_timer, reserve, &reserve->timer);
    if (r >= 0)
        timer_arm(reserve->timer, now_usec() + RELIEF_WAIT_USEC);
    return r;
}

void reserve_done(Reserve *reserve)
{
    if (reserve->timer)
        host_requests_drop(reserve);
    reserve->timer = sd_event_source_disable_unref(reserve->timer);
}
