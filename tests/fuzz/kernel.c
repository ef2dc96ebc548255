/* Any bytes as a file of /proc or cgroupfs, and any name in an event. */
#include "linux/proc/parse.h"

#include <assert.h>

#include "base/json-get.h"
#include "events/event.h"
#include "linux/proc/cmdline.h"

static void files_try(const char *text)
{
    ProcStat stat;
    MemoryStat memory;
    Credentials user;
    uint64_t value;
    char path[64];

    if (proc_stat_parse(text, &stat) == 0)
        assert(strlen(stat.comm) < COMM_SIZE && stat.ppid >= 0);
    if (limit_parse(text, &value) == 0) {
        uint64_t again;
        assert(limit_parse(limit_text(value).text, &again) == 0 && again == value);
    }
    if (cgroup_path_parse(text, "", path, sizeof(path)) == 0)
        assert(!strchr(path, '\n'));
    cgroup_path_parse(text, "memory", path, sizeof(path));
    if (credentials_parse(text, &user) == 0)
        assert(user.uid != (uid_t)-1 && user.n_groups <= CREDENTIALS_GROUPS_MAX);
    pressure_parse(text, &value);
    memory_stat_parse(text, &memory);
}

static void name_try(const char *arguments, size_t length)
{
    char name[WORKER_NAME_SIZE];
    script_name("java", arguments, length, name, sizeof(name));
    program_name("terraform-provi", arguments, name, sizeof(name));

    Worker worker = { .pid = 1, .command = arguments };
    string_copy(worker.name, sizeof(worker.name), arguments);
    Decision decision = { ACTION_RECYCLE, REASON_ABOVE_HIGH, &worker, worker.pid, worker.name };
    Event event = { .workload = "w", .decision = &decision };

    Text text = TEXT_FIXED(EVENT_RECORD_SIZE);
    event_to_json(&event, &text);
    _cleanup_(json_document_done) JsonDocument document = { 0 };
    assert(!text.cut && json_parse(&document, text.data, text.length) == 0);

    text_clear(&text);
    event_to_journal(&event, &text);
    assert(!text.cut && !strchr(text.data, '\033'));
    for (const char *line = strchr(text.data, '\n') + 1; *line; line = strchr(line, '\n') + 1)
        assert(startswith(line, "ME") || startswith(line, "PRIORITY=") || startswith(line, "SYSLOG_"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_free_ char *text = calloc(n + 1, 1);
    memcpy(text, bytes, n);
    files_try(text);
    name_try(text, n);
    return 0;
}
