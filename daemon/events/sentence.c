/* Builds the sentence that explains a decision: a head (what was done), a colon, and a tail (why). */
#include "events/event.h"

#define ANY_ACTION N_ACTIONS

static const struct {
    const char *done, *dry_run;
} heads[N_ACTIONS] = {
    [ACTION_LEAK] = { "{who} leaks: " },
    [ACTION_RECLAIM] = { "paged out {amount} of {who}: ", "would page out {amount} of {who}: " },
    [ACTION_THROTTLE] = { "lowered parallelism from {from} to {to}: ",
                          "would lower parallelism from {from} to {to}: " },
    [ACTION_UNTHROTTLE] = { "raised parallelism from {from} to {to}: ",
                            "would raise parallelism from {from} to {to}: " },
    [ACTION_FREEZE] = { "froze {who} at {bytes}: ", "would freeze {who} at {bytes}: " },
    [ACTION_THAW] = { "thawed {who} after {time}: ", "would thaw {who} after {time}: " },
    [ACTION_RECYCLE] = { "recycled {who}: ", "would recycle {who}: " },
    [ACTION_KILL] = { "killed {who} at {bytes}: ", "would kill {who} at {bytes}: " },
    [ACTION_HOLD] = { "not recycling {who} yet, at {bytes}: " },
    [ACTION_SHED] = { "stopping {name}, at {bytes}: ", "would stop {name}, at {bytes}: " },
    [ACTION_UNSHED] = { "starting {name} again after {time}: " },
    [ACTION_RELIEF] = { "asked {who} to give memory back: ", "would ask {who} to give memory back: " },
};

#define USE "{used}{of_budget} is in use"
#define HEAVIEST "{who} holds the most, {bytes}{growth}"
#define NAME_ROLES "Name a master in workers.launchers, or the workers in workers.command"
#define STALLED "stalled on memory {pressure} of the time (threshold {threshold})"

/* The first row that fits is used. A text that starts with '!' goes without the action's head. */
static const struct {
    Action action;
    Reason reason;
    const char *text;
} tails[] = {
    { ACTION_SHED, REASON_HOST_SHORT, "the host has {amount} available, below its reserve of {limit}" },
    { ACTION_UNSHED, REASON_ROOM, "the host has room for its {bytes}" },
    { ACTION_UNSHED, REASON_REQUESTED, "!leaving {name} as it is: {detail}" },
    { ACTION_UNSHED, REASON_STOPPED, "{detail}" },
    { ACTION_UNSHED, REASON_RELOADED, "{detail}" },

    { ACTION_RELIEF, REASON_NEAR_BUDGET, "{bytes}{growth}, and " USE },
    { ACTION_RELIEF, REASON_LEAKING, "it leaks, and is at {bytes}{growth}" },
    { ANY_ACTION, REASON_GAVE_BACK, "{who} gave back {amount} within {time}, and lives on at {bytes}" },
    { ANY_ACTION, REASON_NOT_RELIEVED,
      "{who} gave back too little, {amount} in {time}, and is at {bytes}; it is asked less often" },
    { ANY_ACTION, REASON_NOT_ASKED, "{who}, at {bytes}, is not asked to give memory back: {detail}" },
    { ANY_ACTION, REASON_EXITED_WHEN_ASKED, "{who} exited just after it was asked to give memory back" },

    { ANY_ACTION, REASON_STARTED, "started {who}, with {a_budget}" },
    { ANY_ACTION, REASON_ADOPTED, "governing {detail}, with {a_budget}" },
    { ANY_ACTION, REASON_STOPPED, "no longer governed" },
    { ANY_ACTION, REASON_RELOADED, "reloaded its policy" },
    { ACTION_HOLD, REASON_PAUSED, "!paused: watching, but not acting" },
    { ANY_ACTION, REASON_PAUSED, "governing is paused" },
    { ANY_ACTION, REASON_RESUMED, "acting again" },
    { ANY_ACTION, REASON_KILL_NEARBY,
      "the kernel killed something in this container or host for lack of memory, but no process of the "
      "command was seen to die of it" },

    { ACTION_WARN, REASON_ABOVE_HIGH,
      "{who} is at {bytes}, above its {limit} limit for {time}{growth}{grounds}" },
    { ANY_ACTION, REASON_ABOVE_HIGH, "{bytes}, above its {limit} limit for {time}{growth}{grounds}" },
    { ACTION_WARN, REASON_NEAR_MAX, "{who} is at {bytes}, near its hard limit of {limit}{growth}" },
    { ANY_ACTION, REASON_NEAR_MAX, "{bytes}, near its hard limit of {limit}{growth}" },
    { ACTION_RECYCLE, REASON_NEAR_BUDGET, "{bytes}{growth}, and " USE },
    { ANY_ACTION, REASON_NEAR_BUDGET, USE },
    { ACTION_RECYCLE, REASON_PRESSURE, "{bytes}{growth}; " USE ", " STALLED },
    { ACTION_WARN, REASON_PRESSURE, STALLED " for {time}; " USE },
    { ANY_ACTION, REASON_PRESSURE, USE ", " STALLED },
    { ANY_ACTION, REASON_THRASHING,
      "thrashing for {time}, " STALLED
      ": its files are read again and again, because only {amount} is left to "
      "cache them; " USE ". Raise the budget" },
    { ACTION_LEAK, REASON_LEAKING, "{bytes}{growth}{left}" },
    { ACTION_WARN, REASON_LEAKING, "{who} leaks, and is at {bytes}{growth}" },
    { ANY_ACTION, REASON_LEAKING, "early, since it leaks: {bytes}{growth}" },
    { ACTION_RECYCLE, REASON_HOST_SHORT, "{bytes}{growth}, and the host is short of memory" },
    { ANY_ACTION, REASON_HOST_HOLDER,
      "the host is short of memory, and of all that no policy governs, {detail} holds the most: {bytes}" },
    { ANY_ACTION, REASON_HOST_SHORT, "the host is short of memory" },
    { ANY_ACTION, REASON_REQUESTED, "{bytes}, at the operator's request" },
    { ANY_ACTION, REASON_MAX_AGE, "{bytes}, and {time} old, for recycle.max_age" },
    { ANY_ACTION, REASON_KERNEL_KILL, "the kernel killed {who} for lack of memory{at}" },

    { ANY_ACTION, REASON_LEFT_BEHIND, "!sent {signal} to what {who} left behind: {pids}" },
    { ANY_ACTION, REASON_GRACE_ENDED, "it was told to exit {time} ago" },
    { ANY_ACTION, REASON_BREAKS_BUDGET, "it kept growing after it was told to exit, and " USE },
    { ANY_ACTION, REASON_REPLACED,
      "{who} is gone with its {bytes}, and process {to} took its place within {time}" },
    { ANY_ACTION, REASON_REPLACING, "started {who}, to take the place of process {from}" },
    { ANY_ACTION, REASON_START_FAILED,
      "{who} stays, since its replacement failed to start: {detail}. The next try is in {time}, or at the "
      "limit" },
    { ANY_ACTION, REASON_WILL_NOT_DIE,
      "{who} was killed {time} ago, and still holds {bytes}; it may hang in the kernel" },
    { ANY_ACTION, REASON_NOT_TOLD,
      "{who} could not be told to exit, so it stays; recycling is tried again in {time}" },
    { ANY_ACTION, REASON_LOCK_SKIPPED,
      "{who} cannot wait any longer, at {bytes}, so it is recycled without the lock of "
      "recycle.lock_command; " USE },
    { ANY_ACTION, REASON_LOCK_LOST,
      "the lock was lost while it was held, as recycle.lock_command {detail}; it is asked for again if still "
      "needed" },
    { ANY_ACTION, REASON_LOCK_KEPT,
      "the lock is kept, so that no other replica goes down, until a replacement is ready, or 'memgov "
      "resume'" },
    { ANY_ACTION, REASON_NO_REPLACEMENT, "{who} was recycled {time} ago, and no replacement {detail}" },
    { ANY_ACTION, REASON_RECYCLING_PAUSED,
      "!recycling is paused, since replacements did not come; it goes on when one does, or on 'memgov "
      "resume'" },

    { ANY_ACTION, REASON_BUSY, "it is busy, and may finish first; " USE },
    { ACTION_WARN, REASON_MAY_BE_MASTER,
      USE ", but what could be recycled may be a master; " HEAVIEST ". " NAME_ROLES },
    { ANY_ACTION, REASON_MAY_BE_MASTER, "it may be a master, or about to become one. " NAME_ROLES },
    { ANY_ACTION, REASON_TOO_MANY_DOWN, "recycle.concurrency allows no more than the {to} down now" },
    { ACTION_WARN, REASON_START_LIMIT, USE ", and a restart must wait for systemd's start limit; " HEAVIEST },
    { ANY_ACTION, REASON_START_LIMIT,
      "one more start could be the last that systemd's start limit allows, so it waits for "
      "StartLimitIntervalSec= to pass" },
    { ACTION_WARN, REASON_NOT_RESTARTABLE, USE ", and systemd cannot restart a scope; " HEAVIEST },
    { ANY_ACTION, REASON_NOT_RESTARTABLE,
      "!not recycling {who}, at {bytes}: systemd cannot restart a scope" },
    { ACTION_WARN, REASON_AUTO_REMOVE,
      USE ", and a container that was started with --rm is not restarted; " HEAVIEST },
    { ANY_ACTION, REASON_AUTO_REMOVE,
      "!not recycling {who}, at {bytes}: it was started with --rm, so stopping it would remove it" },
    { ACTION_HOLD, REASON_NO_ENGINE, "its engine does not answer" },
    { ACTION_HOLD, REASON_LEAVING, "somebody else has told it to exit" },
    { ANY_ACTION, REASON_CONTAINER_PAUSED, "somebody has paused it" },
    { ANY_ACTION, REASON_BACKING_OFF, "the command was started only a moment ago" },
    { ANY_ACTION, REASON_SPACING, "recycle.spacing has not passed since the last one" },
    { ANY_ACTION, REASON_WINDOW, "it can wait until recycle.window opens, on {opens}, in {time}" },
    { ANY_ACTION, REASON_LOCK,
      "recycle.lock_command has not got the lock in {time}; another replica holds it, or its service is "
      "down" },
    { ANY_ACTION, REASON_LIMIT_TOO_LOW,
      "workers.high = {limit} is below the size of a fresh worker: {who} stopped growing at {bytes}. Backing "
      "off to "
      "{amount}; raise workers.high" },
    { ANY_ACTION, REASON_SHARED_MEMORY,
      USE ", and {amount} of it is shared memory (tmpfs files or segments), which recycling cannot free" },
    { ANY_ACTION, REASON_NO_CANDIDATE, USE ", and recycling would free too little; " HEAVIEST },
    { ANY_ACTION, REASON_NOT_RECYCLABLE,
      USE ", because {who} grew by {amount} to {bytes}{growth}. It is never recycled, and recycling the "
          "workers would free too little. Restart it, or raise the budget" },
    { ANY_ACTION, REASON_HOST_NOT_HELPED,
      "the host lacks {amount}, and recycling would free too little of that, as this workload uses {used}" },
    { ACTION_WARN, REASON_NO_REMEDY, USE ", and the policy allows no remedy; " HEAVIEST },
    { ACTION_THAW, REASON_NO_REMEDY, "it has to go on without room, as no other job can; " USE },
    { ANY_ACTION, REASON_NO_REMEDY, "no remedy is left, so the kernel may OOM-kill at the hard limit" },
    { ANY_ACTION, REASON_MAX_STALL, "workers.max_stall has passed" },

    { ANY_ACTION, REASON_ROOM, "there is room, as only " USE },
    { ACTION_HOLD, REASON_NO_ROOM, "!{who} waits to start, as it may take {amount}, and " USE },
    { ACTION_WARN, REASON_NO_ROOM,
      "every job needs more than is left: " USE
      ". Only {who} goes on, at {bytes}, beside {to} that wait, and it may "
      "run out of memory. Raise the budget, add swap, set workers.max, or use 'memgov job --retry'" },
    { ACTION_FREEZE, REASON_NO_ROOM,
      "it may take {amount} more, and the room is kept for others to finish; " USE },
    { ACTION_RECLAIM, REASON_NO_ROOM, "it is frozen, and " USE },
    { ANY_ACTION, REASON_NO_ROOM, "there is no room for more, as " USE },
    { ANY_ACTION, REASON_WAITED_FOR, "other jobs may be waiting for it; " USE },
    { ANY_ACTION, REASON_MAX_FREEZE,
      "a longer freeze could trip a time-out, so it goes on even if that passes the budget; " USE },
    { ACTION_KILL, REASON_OVER_BUDGET, USE ", and workload.over_budget is kill" },
    { ANY_ACTION, REASON_MAKES_WAY, "{detail} needs the room to finish, as " USE },
    { ANY_ACTION, REASON_RETRY,
      "!{who} was killed at {bytes} for lack of room, and runs again when there is some" },
    { ANY_ACTION, REASON_TOO_MANY_JOBS, "{to} jobs run already, which is throttle.max" },
    { ANY_ACTION, REASON_AT_MINIMUM, "!the pool stays at {to} workers, for throttle.min, though " USE },
    { ANY_ACTION, REASON_NOT_RESIZED,
      "the pool was told {time} ago to go to {to} workers, but has {from}; check the [throttle] signals or "
      "commands" },
    { ANY_ACTION, REASON_POOL_IGNORED,
      "{from} jobs run, {to} of them without a token, so they are held by freezing instead. Is there a -j "
      "option, a ninja before 1.13, or a make before 4.4 whose parent closes descriptors?" },
    { ANY_ACTION, REASON_TOKENS_RESTORED,
      "replaced {to} of the jobserver's tokens, which no job holds any more" },
    { ANY_ACTION, REASON_TOKENS_SURPLUS,
      "taking {to} of the jobserver's tokens away, since more came back than went out" },
    { ANY_ACTION, REASON_COLD,
      "!paged out {amount} of cold memory in the last {time}, for reclaim.continuous" },
    { ANY_ACTION, REASON_IDLE, "it has been idle for {time}, and " USE },
};

/* A throttle that names a worker is about that worker's memory.high, not about parallelism. */
static const char *head_find(const Event *event)
{
    const Decision *decision = event->decision;
    if (decision->action == ACTION_THROTTLE && decision->worker)
        return "holding {who} at {bytes}{growth}: ";
    if (decision->action == ACTION_UNTHROTTLE && decision->worker)
        return "released {who} after {time}: ";

    const char *head = event_is_dry_run(event) ? heads[decision->action].dry_run : NULL;
    return head ? head : heads[decision->action].done;
}

static const char *tail_find(const Decision *decision)
{
    ARRAY_FOREACH(row, tails, ELEMENTSOF(tails))
        if (row->reason == decision->reason && (row->action == ANY_ACTION || row->action == decision->action))
            return row->text;
    return decision->detail ? "!{detail}" : reason_code(decision->reason);
}

static void who_add(Text *out, const Decision *decision)
{
    const Worker *worker = decision->worker;
    if (worker && worker->unit) {
        text_add_plain(out, worker->unit);
    }
    if (worker && worker->container) {
        text_add(out, worker->unit ? " (which runs container " : "container ");
        text_add_plain(out, worker->container);
        text_add(out, worker->unit ? ")" : "");
    }
    if (worker && (worker->unit || worker->container))
        return;
    if (decision->action == ACTION_OOM && decision->pid == 0 && worker) {
        text_addf(out, "a process of %s %d", worker->is_leader ? "leader" : "worker", worker->pid);
        return;
    }
    if (decision->pid == 0 && !decision->name) {
        text_add(out, "the workload");
        return;
    }

    const char *role = !worker              ? "worker"
                       : worker->is_leader  ? "leader"
                       : worker->is_command ? "command"
                                            : "worker";
    bool other = decision->action == ACTION_OOM && (!worker || worker->pid != decision->pid);
    text_addf(out, "%s %d (", other ? "process" : role, decision->pid);
    text_add_plain(out, decision->name ? decision->name : "unknown");
    text_add(out, ")");
}

static void pids_add(Text *out, const Outcome *outcome)
{
    size_t n = outcome ? outcome->n_pids : 0, n_shown = MIN(n, 8);
    for (size_t i = 0; i < n_shown; i++)
        text_addf(out, "%s%d", i > 0 ? ", " : "", outcome->pids[i]);
    if (n > n_shown)
        text_addf(out, " and %zu more", n - n_shown);
    if (n == 0)
        text_add(out, "no process that was left");
}

static ShortText percent_text(uint64_t share)
{
    return format_share((unsigned)share);
}

static ShortText count_text(uint64_t count)
{
    return short_text("%u", (unsigned)count);
}

static void number_add(Text *out, const Event *event, const char *name)
{
    const Decision *decision = event->decision;
    const Governor *governor = event->governor;
    const struct {
        const char *name;
        ShortText (*format)(uint64_t value);
        uint64_t value;
    } numbers[] = {
        { "bytes", format_size, decision->bytes },
        { "limit", format_size, decision->limit },
        { "amount", format_size, decision->amount },
        { "time", format_time, decision->usec },
        { "from", count_text, decision->from },
        { "to", count_text, decision->to },
        { "used", format_size, governor ? governor->sample.used : 0 },
        { "pressure", percent_text, governor ? governor->pressure.share : 0 },
        { "threshold", percent_text, governor ? governor->policy->pressure.threshold : 0 },
    };
    ARRAY_FOREACH(row, numbers, ELEMENTSOF(numbers))
        if (streq(row->name, name))
            text_add(out, row->format(row->value).text);
}

void limit_grounds_add(Text *out, const Worker *worker)
{
    static const char *const sources[N_BASES] = {
        [BASIS_START] = "it weighed after its first minute",
        [BASIS_FIRST_SEEN] = "it weighed when memgov came",
        [BASIS_SETTLED] = "it has settled at",
        [BASIS_SIBLINGS] = "its siblings and forerunners have settled at",
        [BASIS_FORERUNNER] = "its forerunner weighed before it leaked",
        [BASIS_GROWTH] = "it would weigh without its steady growth",
    };
    const AutoHighWorker *state = &worker->auto_high;
    if (state->basis == BASIS_LEARNING) {
        text_add(out, "still learning what it weighs, which takes about a minute");
        return;
    }
    text_addf(out, "learnt from the %s that %s", format_size(KIB(state->sound)).text, sources[state->basis]);
    if (worker->recycle.restart_loop.on_trial)
        text_add(out, ", and doubled for this one worker, to see whether it stops growing");
}

static void grounds_add(Text *out, const Worker *worker)
{
    if (worker && worker->auto_high.basis != BASIS_LEARNING) {
        text_add(out, "; the limit is ");
        limit_grounds_add(out, worker);
    }
}

static void time_left_add(Text *out, const Decision *decision)
{
    if (decision->usec == NEVER || decision->limit == 0 || decision->limit == UNLIMITED)
        return;
    if (decision->usec == 0)
        text_addf(out, "; it is past the %s limit", format_size(decision->limit).text);
    else
        text_addf(out, "; %s left until the %s limit", format_time(decision->usec).text,
                  format_size(decision->limit).text);
}

static void placeholder_add(Text *out, const Event *event, const char *name)
{
    const Decision *decision = event->decision;
    uint64_t budget = event->governor ? event->governor->sample.budget : UNLIMITED;
    if (streq(name, "who"))
        who_add(out, decision);
    else if (streq(name, "a_budget"))
        text_addf(out, budget == UNLIMITED ? "no budget" : "a budget of %s", format_size(budget).text);
    else if (streq(name, "of_budget"))
        text_addf(out, budget == UNLIMITED ? "" : " of the %s budget", format_size(budget).text);
    else if (streq(name, "name"))
        text_add_plain(out, decision->name ? decision->name : "it");
    else if (streq(name, "grounds"))
        grounds_add(out, decision->worker);
    else if (streq(name, "pids"))
        pids_add(out, event->outcome);
    else if (streq(name, "signal"))
        text_add(out, format_signal(event->outcome ? event->outcome->signal : 0).text);
    else if (streq(name, "detail"))
        text_add_plain(out, decision->detail ? decision->detail : "");
    else if (streq(name, "opens") && event->governor)
        text_add(out, event->governor->sample.window_opens.text);
    else if (streq(name, "at") && decision->bytes > 0)
        text_addf(out, ", at %s", format_size(decision->bytes).text);
    else if (streq(name, "growth") && decision->growth > 0)
        text_addf(out, ", growing %s", format_rate(decision->growth).text);
    else if (streq(name, "left"))
        time_left_add(out, decision);
    else
        number_add(out, event, name);
}

static void template_add(Text *out, const Event *event, const char *template)
{
    while (*template) {
        size_t n = strcspn(template, "{");
        text_add_bytes(out, template, n);
        template += n;
        if (*template == '{') {
            char name[16];
            n = strcspn(++template, "}");
            string_copy(name, MIN(n + 1, sizeof(name)), template);
            placeholder_add(out, event, name);
            template += n + 1;
        }
    }
}

void event_sentence(const Event *event, Text *out)
{
    const char *head = head_find(event), *tail = tail_find(event->decision);
    if (*tail == '!')
        tail++;
    else if (head)
        template_add(out, event, head);

    template_add(out, event, tail);
    if (event->decision->detail && !strstr(tail, "{detail}"))
        template_add(out, event, "; {detail}");
}
