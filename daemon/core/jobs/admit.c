/* Which jobs may start: those that ask with a ticket, and the nameless ones that take a token. */
#include "core/jobs/batch-internal.h"

/* Each ticket may bring a decision, and a step has room for only so many. */
#define TICKET_DECISIONS_MOST 4

/* Jobs that have all done nothing for this many times max_stall may be waiting for one in the queue. */
#define STALLS_TO_STANDSTILL 4

static uint64_t newcomer_size(const Governor *governor, const Ledger *ledger, const Ticket *ticket)
{
    if (!job_can_be_held(governor, ticket->can_retry))
        return claim_unheld(governor, ledger, ticket->forecast, 0);
    return MAX(claim_likely(governor, ledger, ticket->forecast, 0), ledger->crumb);
}

static bool newcomer_fits(const Governor *governor, const Ledger *ledger, const Ticket *ticket, uint64_t size)
{
    if (governor_observes(governor))
        return true;
    if (ledger->overdue || size > ledger->spare)
        return false;

    /* It may pass a job that waits, if that one still fits as soon as it would have. */
    if (ledger->wanted > 0 && ledger->spare + ledger->heaviest < ledger->wanted + size)
        return false;
    /* One whose peak is known can finish in what is spare, and so takes from nobody's worst case. */
    bool known = ticket->forecast.peak > 0 && !ticket->forecast.cut_short;
    return known || !job_can_be_held(governor, ticket->can_retry) || size <= ledger->slack;
}

static void newcomer_book(Ledger *ledger, uint64_t size)
{
    ledger->spare = less_by(ledger->spare, size);
    ledger->slack = less_by(ledger->slack, size);
    ledger->n_jobs++;
}

static void ticket_book(Ledger *ledger, uint64_t size)
{
    newcomer_book(ledger, size);
    ledger->n_ticketed++;
}

static unsigned slots_least(const Governor *governor)
{
    return MAX(governor->policy->throttle.min, 1);
}

/* Whoever hands out tickets has chosen a parallelism, so only a limit that was asked for applies. */
static bool tickets_are_too_many(const Governor *governor, const Ledger *ledger)
{
    return governor->policy->throttle.max > 0 && ledger->n_ticketed >= batch_slots_most(governor) &&
           !governor_observes(governor);
}

static Decision *ticket_explain(Governor *governor, Ticket *ticket, uint64_t size)
{
    Decision *decision = governor_decide(governor, ACTION_HOLD, REASON_NO_ROOM, NULL);
    decision->pid = ticket->pid;
    decision->name = ticket->name;
    decision->amount = size;
    decision->routine = true;
    ticket->explained = true;
    return decision;
}

static Ticket *ticket_oldest(const Batch *batch)
{
    Ticket *ticket = batch->tickets;
    while (ticket && ticket->next)
        ticket = ticket->next;
    return ticket;
}

static void activity_watch(Governor *governor)
{
    Batch *batch = &governor->batch;
    WORKER_FOREACH(worker, governor) {
        BatchWorker *job = &worker->batch;
        if (!job->has_ticket)
            continue;

        worker->want.cpu |= batch->tickets != NULL;
        batch->active_usec = MAX(batch->active_usec, worker->trend.grew_usec);
        if (worker->sample.cpu_usec != job->seen_cpu_usec)
            batch->active_usec = governor->sample.now_usec;
        job->seen_cpu_usec = worker->sample.cpu_usec;
    }
}

/* As in `job -- a | job -- b`. What the idle jobs might still take is then no reason to wait. */
static bool ticket_ends_standstill(const Governor *governor, const Ledger *ledger, const Ticket *ticket)
{
    const Batch *batch = &governor->batch;
    uint64_t idle_usec = governor->sample.now_usec - MAX(batch->active_usec, ticket->since_usec);
    return ticket->since_usec > 0 &&
           idle_usec / STALLS_TO_STANDSTILL >= governor->policy->workers.max_stall_usec &&
           MAX(ticket->forecast.peak, batch->record) <= ledger->free;
}

static void tickets_step(Governor *governor, Ledger *ledger)
{
    Ticket *oldest = ticket_oldest(&governor->batch);
    uint64_t now = governor->sample.now_usec;
    size_t last_decision = governor->n_decisions + TICKET_DECISIONS_MOST;

    activity_watch(governor);
    for (Ticket *ticket = oldest; ticket; ticket = ticket->prev)
        if (ticket->admitted)
            ticket_book(ledger, newcomer_size(governor, ledger, ticket));

    for (Ticket *ticket = oldest; ticket && !tickets_are_too_many(governor, ledger); ticket = ticket->prev) {
        if (ticket->admitted)
            continue;

        uint64_t size = newcomer_size(governor, ledger, ticket);
        ticket->admitted = ledger->n_ticketed < slots_least(governor) ||
                           ticket_ends_standstill(governor, ledger, ticket) ||
                           newcomer_fits(governor, ledger, ticket, size);
        if (ticket->admitted) {
            ticket_book(ledger, size);
            governor->batch.active_usec = now;
            continue;
        }

        if (ticket->since_usec == 0)
            ticket->since_usec = now;
        if (!ticket->explained && governor->n_decisions < last_decision)
            ticket_explain(governor, ticket, size);
        if (ledger->wanted == 0)
            ledger->wanted = size;
        ledger->overdue |= now - ticket->since_usec >= governor->policy->workers.max_stall_usec;
        if (ledger->overdue && !governor->batch.told_overdue) {
            ticket_explain(governor, ticket, size)->routine = false;
            governor->batch.told_overdue = true;
        }
    }
}

static void slots_step(Governor *governor, Ledger *ledger)
{
    static const Ticket nameless;
    Batch *batch = &governor->batch;
    unsigned most = batch_slots_most(governor);
    uint64_t size = newcomer_size(governor, ledger, &nameless);

    while (ledger->n_jobs < most && newcomer_fits(governor, ledger, &nameless, size))
        newcomer_book(ledger, size);
    unsigned slots = governor->sample.hands_off ? most : CLAMP(ledger->n_jobs, slots_least(governor), most);

    if (slots != batch->slots && batch->slots > 0 && batch->n_jobs > 0) {
        Reason reason = governor->sample.hands_off ? REASON_PAUSED : REASON_ROOM;
        Decision *decision = slots < batch->slots
                                 ? governor_decide(governor, ACTION_THROTTLE, REASON_NO_ROOM, NULL)
                                 : governor_decide(governor, ACTION_UNTHROTTLE, reason, NULL);
        decision->from = batch->slots;
        decision->to = slots;
        decision->routine = true;
    }
    batch->slots = slots;
    if (slots < most && ledger->wanted == 0)
        ledger->wanted = size;
}

void admission_step(Governor *governor, Ledger *ledger)
{
    tickets_step(governor, ledger);
    if (governor->policy->throttle.method == THROTTLE_JOBSERVER)
        slots_step(governor, ledger);
}
