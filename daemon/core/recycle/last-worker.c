/*
 * A master that did not replace a worker may fork only on demand, or never. Which one cannot be seen, so
 * recycling goes on, one worker at a time, and stops short of the last that serves.
 */
#include "core/recycle/recycle-internal.h"

bool last_worker_is_guarded(const Governor *governor)
{
    return governor->recycle.unreplaced_usec > 0 && governor->policy->recycle.replace_timeout_usec > 0;
}

static bool worker_serves(const Worker *worker)
{
    return !worker->is_leader && !worker->is_command && !worker->sample.gone && !worker->sample.top_gone &&
           worker->recycle.phase <= PHASE_PREPARING;
}

/* Siblings' command lines differ at most in numbers, such as a slot's or a file descriptor's. */
static bool commands_are_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || *a == '\0')
            return *a == *b;
    }
}

static bool workers_are_alike(const Worker *a, const Worker *b)
{
    return streq(a->name, b->name) &&
           (!a->command || !b->command || commands_are_alike(a->command, b->command));
}

/* A master's helper processes serve nobody, so only workers that are like the heaviest count. */
static size_t serving_count(const Governor *governor)
{
    const Worker *heaviest = NULL;
    WORKER_FOREACH(worker, governor)
        if (worker_serves(worker) && (!heaviest || worker->sample.weight > heaviest->sample.weight))
            heaviest = worker;

    size_t n = 0;
    WORKER_FOREACH(worker, governor)
        n += heaviest && worker_serves(worker) && workers_are_alike(worker, heaviest);
    return n;
}

bool last_worker_is_left(const Governor *governor)
{
    return last_worker_is_guarded(governor) && serving_count(governor) <= 1;
}

void last_worker_step(Governor *governor)
{
    Recycle *recycle = &governor->recycle;
    bool keeps = last_worker_is_left(governor) && (recycle->keeps_last || recycle->n_down == 0);
    if (keeps && !recycle->keeps_last) {
        Decision *decision = governor_decide(governor, ACTION_HOLD, REASON_RECYCLING_PAUSED, NULL);
        decision->to = MAX(recycle->n_missed, 1);
    }
    recycle->keeps_last = keeps;
    recycle->paused = recycle->suspended || keeps;
}

uint64_t recycle_unreplaced_usec(const Governor *governor)
{
    uint64_t usec = governor->recycle.unreplaced_usec;
    ARRAY_FOREACH(replacement, governor->recycle.replacements, governor->recycle.n_replacements)
        if (!replacement->closed && replacement->expects_new_worker && replacement->identity == 0 &&
            replacement->gone_usec > 0 && !replacement->new_worker)
            usec = MAX(usec, replacement->signalled_usec);
    return usec;
}
