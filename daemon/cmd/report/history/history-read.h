/* Reads the history, from its files and from the daemon, into a profile for each workload. */
#pragma once

#include "cmd/options.h"
#include "cmd/report/recording/profile.h"

#define HISTORY_SINCE_DEFAULT_USEC HOURS(30 * 24)

typedef struct HistoryQuery {
    const char *directory; /* or NULL for the daemon's, with what it has not written yet */
    uint64_t span_usec;    /* how far to look back; 0 for the default */
} HistoryQuery;

#define OPTION_SINCE(query)                                                                     \
    {                                                                                           \
        "since", 0, "TIME", "How much of the history to use, such as 12h or 7d (default: 30d)", \
            .parse = history_span_parse, .field = &(query)->span_usec                           \
    }
#define OPTION_DIRECTORY(query)                                                                 \
    {                                                                                           \
        "directory", 0, "DIR", "Read the history from there, such as a copy from another host", \
            .string = &(query)->directory                                                       \
    }

#define HISTORY_OPTIONS_MISPLACED "--since and --directory are for the history, not for a recording"

const char *history_span_parse(const char *value, void *field);

static inline bool history_query_is_set(const HistoryQuery *query)
{
    return query->directory || query->span_usec > 0;
}

/* Whether an operand names a recording. A file comes before a workload, unless an option asks for history. */
bool operand_is_recording(const char *operand, const HistoryQuery *query);

typedef struct Profiles {
    Profile **items;
    size_t n;
} Profiles;

void profiles_done(Profiles *profiles);

/* These log their own errors. `name` is a workload or a unit. */
int history_load(const HistoryQuery *query, const char *name, Profile **ret);
int history_load_all(const HistoryQuery *query, Profiles *ret);
