/* A profile's events and leakers, each in a list of fixed size. */
#include "cmd/report/recording/profile.h"

static void event_remove(Profile *profile, size_t index)
{
    ProfileEvent *gap = &profile->events[index];
    memmove(gap, gap + 1, (--profile->n_events - index) * sizeof(*gap));
}

/* The commonest kind gives way. A run keeps the first events of that kind, and a history the latest. */
static void profile_make_room_for(Profile *profile, Action action)
{
    size_t counts[N_ACTIONS] = { 0 }, last = 0, first = 0;

    for (size_t i = 0; i < profile->n_events; i++)
        if (++counts[profile->events[i].action] >= counts[profile->events[last].action])
            last = i;
    while (profile->events[first].action != profile->events[last].action)
        first++;

    if (profile->is_history)
        event_remove(profile, first);
    else if (counts[action] + 1 < counts[profile->events[last].action])
        event_remove(profile, last);
}

void profile_count_events(Profile *profile, Action action, uint64_t n)
{
    profile->n_actions[action] += n;
    profile->n_dry_actions[action] += profile->facts.observing ? n : 0;
    profile->columns[profile->n_columns - 1].actions |= 1U << action;
}

void profile_add_event(Profile *profile, const ProfileEvent *event)
{
    /* Signalling what a recycled worker left behind loses no work, and is not counted as a kill. */
    if (streq(event->reason, reason_code(REASON_LEFT_BEHIND)))
        return;

    profile_count_events(profile, event->action, 1);
    if (profile->n_events == PROFILE_EVENTS_MAX)
        profile_make_room_for(profile, event->action);
    if (profile->n_events == PROFILE_EVENTS_MAX)
        return;

    ProfileEvent *added = &profile->events[profile->n_events++];
    *added = *event;
    added->usec = profile->last.usec;
    added->dry_run = profile->facts.observing;
}

uint64_t profile_count_actions(const Profile *profile)
{
    uint64_t sum = 0;
    ARRAY_FOREACH(n, profile->n_actions, N_ACTIONS)
        sum += *n;
    return sum;
}

Leaker *profile_find_leaker(Profile *profile, const char *name, bool is_leader)
{
    ARRAY_FOREACH(leaker, profile->leakers, profile->n_leakers)
        if (leaker->is_leader == is_leader && streq(leaker->name, name))
            return leaker;
    return NULL;
}

void profile_add_leaker(Profile *profile, const Leaker *leaker)
{
    Leaker *known = profile_find_leaker(profile, leaker->name, leaker->is_leader);
    if (known) {
        known->growth = MAX(known->growth, leaker->growth);
        known->base = MAX(known->base, leaker->base);
        known->peak = MAX(known->peak, leaker->peak);
        known->last_usec = leaker->last_usec;
    } else if (profile->n_leakers < PROFILE_LEAKERS_MAX) {
        profile->leakers[profile->n_leakers++] = *leaker;
    }
}

static int leaker_compare(const void *left, const void *right)
{
    const Leaker *a = left, *b = right;
    return a->growth != b->growth ? (a->growth > b->growth ? -1 : 1) : strcmp(a->name, b->name);
}

void profile_sort_leakers(Profile *profile)
{
    qsort(profile->leakers, profile->n_leakers, sizeof(Leaker), leaker_compare);
}
