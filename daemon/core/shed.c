#include "core/shed.h"

#include "base/list.h"

/* Shares of what the host lacks: that one service must free, and that all of them together must. */
#define ALONE_SHARE PERCENT(5)
#define TOGETHER_SHARE PERCENT(25)

#define MARGIN_SHARE PERCENT(25) /* of its weight or of the reserve, whichever is less */
#define RELAPSES_MAX 6U

/* These count in waits, so shed.settle scales them all. */
#define RELAPSE_WAITS 10 /* a stop this soon after a start doubles the wait */
#define FRESH_WAITS 20   /* after this long, room for a fresh start is enough */

uint64_t shed_wait_usec(const ShedService *service)
{
    return service->settle_usec << service->n_relapses;
}

/* A service that caused the shortage by its own growth would never find room for what it grew to. */
uint64_t shed_room_needed(const ShedService *service, const ShedHost *host)
{
    bool is_overdue = host->now_usec >= service->changed_usec + FRESH_WAITS * shed_wait_usec(service);
    uint64_t weight = is_overdue ? MIN(service->fresh_weight, service->weight) : service->weight;
    return host->reserve + weight + share_of(MIN(weight, host->reserve), MARGIN_SHARE);
}

static bool stops_before(const ShedService *a, const ShedService *b)
{
    return a->priority != b->priority ? a->priority < b->priority : a->yield > b->yield;
}

ShedService *shed_choose_stop(ShedService *services, const ShedHost *host, int priority)
{
    uint64_t lack = less_by(host->reserve, host->available), total = 0;
    ShedService *first = NULL;
    LIST_FOREACH(service, services) {
        if (service->stopped || !service->may_change || service->priority >= priority ||
            service->yield <= share_of(lack, ALONE_SHARE))
            continue;
        total += service->yield;
        if (!first || stops_before(service, first))
            first = service;
    }
    return lack > 0 && total >= share_of(lack, TOGETHER_SHARE) ? first : NULL;
}

static bool start_is_due(const ShedService *service, const ShedHost *host)
{
    return host->now_usec >= service->room_usec + shed_wait_usec(service);
}

/* One that has room holds back those of lower priority, unless its last start failed. */
ShedService *shed_choose_start(ShedService *services, const ShedHost *host)
{
    ShedService *first = NULL;
    LIST_FOREACH(service, services) {
        if (!service->stopped || !service->may_change || host->available < shed_room_needed(service, host)) {
            service->room_usec = 0;
            continue;
        }
        if (service->room_usec == 0)
            service->room_usec = host->now_usec;
        if ((!service->start_failed || start_is_due(service, host)) &&
            (!first || stops_before(first, service)))
            first = service;
    }
    return first && start_is_due(first, host) ? first : NULL;
}

void shed_note_stopped(ShedService *service, uint64_t now_usec)
{
    bool is_relapse = service->changed_usec > 0 &&
                      now_usec < service->changed_usec + RELAPSE_WAITS * shed_wait_usec(service);
    service->n_relapses = is_relapse ? MIN(service->n_relapses + 1, RELAPSES_MAX) : 0;
    service->stopped = true;
    service->changed_usec = now_usec;
    service->room_usec = 0;
}

void shed_note_started(ShedService *services, ShedService *service, uint64_t now_usec)
{
    service->stopped = service->start_failed = false;
    service->changed_usec = now_usec;

    /* It has yet to take its memory, so the room that the others have seen proves nothing. */
    LIST_FOREACH(other, services)
        other->room_usec = 0;
}

void shed_note_start_failed(ShedService *service, uint64_t now_usec)
{
    service->changed_usec = now_usec;
    service->start_failed = true;
    shed_note_stopped(service, now_usec);
}
