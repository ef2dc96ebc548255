/* The check that a recycled worker's memory came back, and that its replacement came. */
#include "core/recycle/recycle-internal.h"

#include "base/text.h"

#define READY_RETRY_USEC SECONDS(1)
#define RETRY_LEAST_USEC SECONDS(1)
#define RETRY_MOST_USEC MINUTES(1)

/* One unit that fails to restart says little about the others. One pool master speaks for all. */
#define MISSED_RESTARTS_MOST 3

/* systemd calls a simple service started as soon as it has forked, even if it fails a moment later. */
#define UNIT_PROVEN_USEC SECONDS(1)

void vacancy_open(Governor *governor, Worker *worker)
{
    Recycle *recycle = &governor->recycle;
    if (recycle->n_vacancies == recycle->vacancies_capacity)
        return;

    Vacancy *vacancy = &recycle->vacancies[recycle->n_vacancies++];
    *vacancy = (Vacancy){
        .leaver = worker,
        .pid = worker->pid,
        .identity = worker->identity,
        .weight = worker->sample.weight,
        .shared = worker->sample.shared,
        .told_usec = governor->sample.now_usec,
        .host_shared = governor->sample.host_shared,
        .lineage = lineage_hand_down(governor, worker),
        .expects_successor = governor->policy->recycle.replace_timeout_usec > 0 && !worker->sample.top_gone,
    };
    string_copy(vacancy->name, sizeof(vacancy->name), worker->unit ? worker->unit : worker->name);
}

void recycle_failed(Governor *governor, pid_t pid, uint64_t identity)
{
    ARRAY_FOREACH(vacancy, governor->recycle.vacancies, governor->recycle.n_vacancies)
        if (identity ? vacancy->identity == identity : vacancy->pid == pid)
            vacancy->failed = true;
}

void recycle_forget(Governor *governor, uint64_t identity)
{
    ARRAY_FOREACH(vacancy, governor->recycle.vacancies, governor->recycle.n_vacancies)
        if (vacancy->identity == identity)
            vacancy->expects_successor = false;
}

/* It was never told, so it must not be killed for staying. */
static void leaver_reprieve(Worker *leaver)
{
    if (leaver && leaver->recycle.phase == PHASE_DRAINING) {
        leaver->recycle.phase = PHASE_RUNNING;
        leaver->recycle.requested = leaver->recycle.prepared = false;
    }
}

void recycle_withdraw(Governor *governor, uint64_t identity)
{
    recycle_forget(governor, identity);
    ARRAY_FOREACH(vacancy, governor->recycle.vacancies, governor->recycle.n_vacancies)
        if (vacancy->identity == identity)
            leaver_reprieve(vacancy->leaver);
}

void recycle_resume(Governor *governor)
{
    Recycle *recycle = &governor->recycle;
    recycle->paused = recycle->told_limit_too_low = false;
    recycle->n_missed = recycle->n_useless = 0;
    recycle->retry_usec = 0;
    recycle->told = REASON_NONE;
}

static bool newcomer_has_lasted(Governor *governor, const Worker *worker)
{
    uint64_t proven_usec = worker->born_usec + UNIT_PROVEN_USEC;
    if (worker->identity == 0 || governor->sample.now_usec >= proven_usec)
        return true;

    governor_step_by(governor, proven_usec);
    return false;
}

static void newcomer_count(Governor *governor, Worker *worker)
{
    Recycle *recycle = &governor->recycle;
    worker->recycle.counted = true;

    ARRAY_FOREACH(vacancy, recycle->vacancies, recycle->n_vacancies) {
        if (!vacancy->successor && vacancy->expects_successor && vacancy->identity == worker->identity) {
            vacancy->successor = worker;
            worker->recycle.lineage = vacancy->lineage;
            return;
        }
    }
    if (!recycle->paused || recycle->retry_usec > 0 || worker->identity != recycle->missed_identity)
        return;

    worker->recycle.counted = newcomer_has_lasted(governor, worker);
    if (worker->recycle.counted) {
        recycle_resume(governor);
        governor_decide(governor, ACTION_RECYCLED, REASON_RESUMED, worker)->detail =
            "the replacement came late";
    }
}

static bool successor_is_ready(Governor *governor, Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    if (!newcomer_has_lasted(governor, worker))
        return false;
    if (!governor->policy->recycle.ready_command || (state->answer_usec > 0 && state->answer))
        return true;

    uint64_t ask_usec = state->answer_usec > 0 ? state->answer_usec + READY_RETRY_USEC : 0;
    if (governor->sample.now_usec >= ask_usec)
        worker->want.question = QUESTION_READY;
    else
        governor_step_by(governor, ask_usec);
    return false;
}

static void vacancy_note_exit(Governor *governor, Vacancy *vacancy)
{
    Recycle *recycle = &governor->recycle;
    recycle->retry_wait_usec = 0;
    vacancy->leaver = NULL;
    vacancy->gone_usec = governor->sample.now_usec;
    recycle->settled_usec = vacancy->gone_usec + 2 * governor->policy->pressure.window_usec;

    /* Files in tmpfs and System V segments outlive their maker. /proc shows them only in the host's total. */
    bool left_behind = vacancy->shared > vacancy->weight / 2 &&
                       less_by(vacancy->host_shared, governor->sample.host_shared) < vacancy->shared / 2;
    recycle->n_useless = left_behind ? recycle->n_useless + 1 : 0;
}

static Decision *vacancy_close(Governor *governor, Vacancy *vacancy, Action action, Reason reason)
{
    Decision *decision = governor_decide(governor, action, reason, NULL);
    decision->pid = vacancy->pid;
    decision->name = vacancy->name;
    decision->bytes = vacancy->weight;
    decision->growth = 0;
    decision->usec = governor->sample.now_usec - vacancy->told_usec;
    vacancy->closed = true;
    return decision;
}

static void vacancy_miss(Governor *governor, Vacancy *vacancy)
{
    Recycle *recycle = &governor->recycle;
    vacancy_close(governor, vacancy, ACTION_WARN, REASON_NO_REPLACEMENT);
    leaver_reprieve(vacancy->leaver);

    recycle->missed_identity = vacancy->identity;
    unsigned most = governor->policy->recycle.method == RECYCLE_RESTART ? MISSED_RESTARTS_MOST : 1;
    if (++recycle->n_missed >= most && !recycle->paused) {
        recycle->paused = true;
        governor_decide(governor, ACTION_HOLD, REASON_RECYCLING_PAUSED, NULL)->to = recycle->n_missed;
    }
}

/* In a pool, no worker was lost and none will come, so a pause must end by itself. */
static void vacancy_postpone(Governor *governor, Vacancy *vacancy)
{
    uint64_t wait_usec = CLAMP(2 * governor->recycle.retry_wait_usec, RETRY_LEAST_USEC, RETRY_MOST_USEC);
    governor->recycle.retry_wait_usec = wait_usec;
    vacancy_close(governor, vacancy, ACTION_WARN, REASON_NOT_TOLD)->usec = wait_usec;
    leaver_reprieve(vacancy->leaver);
    governor->recycle.paused = true;
    governor->recycle.retry_usec = governor->sample.now_usec + wait_usec;
}

static void vacancy_step(Governor *governor, Vacancy *vacancy)
{
    if (vacancy->gone_usec == 0 && (!vacancy->leaver || vacancy->leaver->sample.gone))
        vacancy_note_exit(governor, vacancy);
    if (vacancy->successor && vacancy->successor->sample.gone)
        vacancy->successor = NULL;

    bool filled = vacancy->successor && successor_is_ready(governor, vacancy->successor);
    if (vacancy->failed && vacancy->leaver && vacancy->identity == 0) {
        vacancy_postpone(governor, vacancy);
    } else if (vacancy->failed) {
        vacancy_miss(governor, vacancy);
    } else if (vacancy->leaver) {
        vacancy->closed = vacancy->leaver->recycle.stuck;
    } else if (filled) {
        Decision *decision = vacancy_close(governor, vacancy, ACTION_RECYCLED, REASON_REPLACED);
        decision->worker = vacancy->successor;
        decision->to = (unsigned)vacancy->successor->pid;
        vacancy->successor->recycle.answer_usec = 0;
        governor->recycle.n_missed = 0;
    } else if (!vacancy->expects_successor || governor->sample.hands_off) {
        vacancy->closed = true;
    } else {
        uint64_t deadline = more_by(vacancy->gone_usec, governor->policy->recycle.replace_timeout_usec);
        if (governor->sample.now_usec >= deadline)
            vacancy_miss(governor, vacancy);
        else
            governor_step_by(governor, deadline);
    }
}

void vacancies_step(Governor *governor)
{
    Recycle *recycle = &governor->recycle;

    if (recycle->retry_usec > governor->sample.now_usec)
        governor_step_by(governor, recycle->retry_usec);
    else if (recycle->retry_usec > 0)
        recycle_resume(governor);

    /* A closed vacancy is kept until now, since the last step's decisions point to its name. */
    size_t n_open = 0;
    ARRAY_FOREACH(vacancy, recycle->vacancies, recycle->n_vacancies)
        if (!vacancy->closed)
            recycle->vacancies[n_open++] = *vacancy;
    recycle->n_vacancies = n_open;

    WORKER_FOREACH(worker, governor)
        if (!worker->recycle.counted && !worker->is_leader && !worker->sample.gone &&
            !worker->sample.top_gone)
            newcomer_count(governor, worker);

    recycle->n_down = 0;
    ARRAY_FOREACH(vacancy, recycle->vacancies, recycle->n_vacancies) {
        vacancy_step(governor, vacancy);
        recycle->n_down += !vacancy->closed;
        /* Its room is free only at the next step. */
        if (vacancy->closed)
            governor_step_by(governor, governor->sample.now_usec + 1);
    }
}
