/* The actions and reasons of events. Their codes are public: add to them, but never change one. */
#pragma once

#define ACTIONS(X)              \
    X(START, "start")           \
    X(WARN, "warn")             \
    X(LEAK, "leak")             \
    X(RECLAIM, "reclaim")       \
    X(THROTTLE, "throttle")     \
    X(UNTHROTTLE, "unthrottle") \
    X(FREEZE, "freeze")         \
    X(THAW, "thaw")             \
    X(RECYCLE, "recycle")       \
    X(RECYCLED, "recycled")     \
    X(KILL, "kill")             \
    X(OOM, "oom")               \
    X(HOLD, "hold")             \
    X(FINISH, "finish")         \
    X(SHED, "shed")             \
    X(UNSHED, "unshed")         \
    X(RELIEF, "relief")         \
    X(RELIEVED, "relieved")

/* events/sentence.c has the message for each reason, which shows the fields of Decision that it needs. */
#define REASONS(X)                            \
    X(NONE, "none")                           \
    /* The workload as a whole */             \
    X(STARTED, "started")                     \
    X(ADOPTED, "adopted")                     \
    X(EXITED, "exited")                       \
    X(STOPPED, "stopped")                     \
    X(SLOWED, "slowed")                       \
    X(KILL_NEARBY, "kill-nearby")             \
    X(OUT_OF_MEMORY, "out-of-memory")         \
    X(FROZEN, "frozen")                       \
    X(LEFT_RUNNING, "left-running")           \
    X(OUTSIDE_SERVER, "outside-server")       \
    X(PAUSED, "paused")                       \
    X(RESUMED, "resumed")                     \
    X(RELOADED, "reloaded")                   \
    X(NO_ENFORCEMENT, "no-enforcement")       \
    X(NO_PRESSURE_DATA, "no-pressure-data")   \
    X(NO_EFFECT, "no-effect")                 \
    X(NO_RECLAIM, "no-reclaim")               \
    X(NO_WORKERS, "no-workers")               \
    X(NO_BUS, "no-bus")                       \
    X(NO_ENGINE, "no-engine")                 \
    X(OVER_BUDGET, "over-budget")             \
    X(BAD_POLICY, "bad-policy")               \
    X(NOT_READ, "not-read")                   \
    X(FAILED, "failed")                       \
    X(HOOK_FAILED, "hook-failed")             \
    X(GOVERNOR_STALLED, "governor-stalled")   \
    X(SWAP_CHANGED, "swap-changed")           \
    /* Why memory must be freed */            \
    X(ABOVE_HIGH, "above-high")               \
    X(NEAR_MAX, "near-max")                   \
    X(NEAR_BUDGET, "near-budget")             \
    X(PRESSURE, "pressure")                   \
    X(THRASHING, "thrashing")                 \
    X(LEAKING, "leaking")                     \
    X(HOST_HOLDER, "host-holder")             \
    X(HOST_SHORT, "host-short")               \
    X(REQUESTED, "requested")                 \
    X(MAX_AGE, "max-age")                     \
    X(KERNEL_KILL, "kernel-kill")             \
    /* The course of a recycle */             \
    X(LEFT_BEHIND, "left-behind")             \
    X(GRACE_ENDED, "grace-ended")             \
    X(BREAKS_BUDGET, "breaks-budget")         \
    X(WILL_NOT_DIE, "will-not-die")           \
    X(NOT_TOLD, "not-told")                   \
    X(REPLACING, "replacing")                 \
    X(START_FAILED, "start-failed")           \
    X(REPLACED, "replaced")                   \
    X(LOCK_SKIPPED, "lock-skipped")           \
    X(LOCK_LOST, "lock-lost")                 \
    X(LOCK_KEPT, "lock-kept")                 \
    X(NO_REPLACEMENT, "no-replacement")       \
    X(RECYCLING_PAUSED, "recycling-paused")   \
    /* The course of relief */                \
    X(GAVE_BACK, "gave-back")                 \
    X(NOT_RELIEVED, "not-relieved")           \
    X(NOT_ASKED, "not-asked")                 \
    X(EXITED_WHEN_ASKED, "exited-when-asked") \
    /* Why a remedy is deferred */            \
    X(BUSY, "busy")                           \
    X(ASKING, "asking")                       \
    X(RELIEF, "relief")                       \
    X(MAY_BE_MASTER, "may-be-master")         \
    X(PROTECTED, "protected")                 \
    X(LEAVING, "leaving")                     \
    X(LIGHTER, "lighter")                     \
    X(FRESH, "fresh")                         \
    X(TOO_MANY_DOWN, "too-many-down")         \
    X(START_LIMIT, "start-limit")             \
    X(NOT_RESTARTABLE, "not-restartable")     \
    X(AUTO_REMOVE, "auto-remove")             \
    X(CONTAINER_PAUSED, "container-paused")   \
    X(BACKING_OFF, "backing-off")             \
    X(SPACING, "spacing")                     \
    X(WINDOW, "window")                       \
    X(LOCK, "lock")                           \
    X(LIMIT_TOO_LOW, "limit-too-low")         \
    X(SHARED_MEMORY, "shared-memory")         \
    X(NO_CANDIDATE, "no-candidate")           \
    X(NOT_RECYCLABLE, "not-recyclable")       \
    X(HOST_NOT_HELPED, "host-not-helped")     \
    X(NO_REMEDY, "no-remedy")                 \
    X(MAX_STALL, "max-stall")                 \
    /* Parallelism and reclaim */             \
    X(ROOM, "room")                           \
    X(NO_ROOM, "no-room")                     \
    X(WAITED_FOR, "waited-for")               \
    X(MAX_FREEZE, "max-freeze")               \
    X(TOO_MANY_JOBS, "too-many-jobs")         \
    X(AT_MINIMUM, "at-minimum")               \
    X(NOT_RESIZED, "not-resized")             \
    X(MAKES_WAY, "makes-way")                 \
    X(RETRY, "retry")                         \
    X(POOL_IGNORED, "pool-ignored")           \
    X(TOKENS_RESTORED, "tokens-restored")     \
    X(TOKENS_SURPLUS, "tokens-surplus")       \
    X(BAD_CACHE, "bad-cache")                 \
    X(COLD, "cold")                           \
    X(IDLE, "idle")

#define ACTION_ENUMERATOR(name, code) ACTION_##name,
#define REASON_ENUMERATOR(name, code) REASON_##name,

typedef enum Action {
    ACTIONS(ACTION_ENUMERATOR) N_ACTIONS
} Action;

typedef enum Reason {
    REASONS(REASON_ENUMERATOR) N_REASONS
} Reason;

const char *action_code(Action action);
const char *reason_code(Reason reason);
