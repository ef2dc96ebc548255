#include "cmd/report/recording/timeline.h"

static void timeline_halve(Profile *profile)
{
    size_t n = (profile->n_columns + 1) / 2;

    for (size_t i = 0; i < n; i++) {
        size_t left = 2 * i, right = MIN(left + 1, profile->n_columns - 1);
        const TimeBucket *a = &profile->columns[left], *b = &profile->columns[right];
        size_t heavier = b->weight > a->weight ? right : left;

        TimeBucket merged = profile->columns[heavier];
        merged.actions = a->actions | b->actions;
        merged.sampled = a->sampled || b->sampled;
        profile->columns[i] = merged;
        ARRAY_FOREACH(program, profile->programs, profile->n_programs)
            (*program)->columns[i] = (*program)->columns[heavier];
    }
    profile->n_columns = n;
    profile->column_usec *= 2;
}

static void timeline_fill(Profile *profile, size_t i)
{
    profile->columns[i].weight = profile->last.weight;
    profile->columns[i].used = profile->last.used;
    profile->columns[i].budget = profile->last.budget;
    ARRAY_FOREACH(program, profile->programs, profile->n_programs)
        (*program)->columns[i] = (*program)->weight;
}

void timeline_extend(Profile *profile, uint64_t usec)
{
    while (usec / profile->column_usec >= TIMELINE_COLUMNS)
        timeline_halve(profile);

    while (profile->n_columns <= usec / profile->column_usec) {
        profile->columns[profile->n_columns++] = (TimeBucket){ 0 };
        timeline_fill(profile, profile->n_columns - 1);
    }
}

void timeline_sample(Profile *profile, uint64_t from_usec)
{
    for (uint64_t i = from_usec / profile->column_usec; i < profile->n_columns; i++) {
        TimeBucket *column = &profile->columns[i];
        if (!column->sampled || profile->last.weight >= column->weight)
            timeline_fill(profile, (size_t)i);
        column->sampled = true;
    }
}
