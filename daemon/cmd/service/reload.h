/* The daemon's workloads, kept in line with the policy files. */
#pragma once

#include "engine/workload.h"
#include "linux/init.h"

#define FIX_BY_CHECK THEN_RELOAD("correct it until 'memgov check' passes")

typedef struct PolicyFile PolicyFile;
typedef struct UserLookup UserLookup;
typedef struct Reloader Reloader;

struct Reloader {
    Engine *engine;
    void (*loaded)(Reloader *reloader); /* called after each change to the set of workloads */

    PolicyFile *files; /* of the last reload, by name, until all are dealt with */
    size_t n_files;
    UserLookup *lookups; /* under way, maybe for an earlier reload */
    sd_event_source *timer;
    bool waiting; /* for the users, before any policy is put in force */
};

int reloader_init(Reloader *reloader, Engine *engine, void (*loaded)(Reloader *reloader));
void reloader_done(Reloader *reloader);

/*
 * Starts, changes and ends workloads. One whose file is broken keeps its last good policy. Where a policy has
 * match.user, this ends on the event loop, since looking up a user can take as long as a network does.
 */
void workloads_reload(Reloader *reloader);
