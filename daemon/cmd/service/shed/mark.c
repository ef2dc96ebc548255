/* The files in /run from which `memgov release`, or a later daemon, starts what a dead daemon had stopped. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json-get.h"
#include "base/json.h"
#include "base/strv.h"
#include "cmd/service/shed/service.h"
#include "engine/state-file.h"
#include "linux/file.h"

#define SHED_DIRECTORY RUNTIME_DIRECTORY "/shed"
#define MARK_VERSION 1

int shed_mark_write(const Service *service)
{
    _cleanup_(text_done) Text text = { 0 };
    json_object_begin(&text, NULL);
    json_add_signed(&text, "version", MARK_VERSION);
    json_add_string(&text, "name", service->name);
    json_add_string(&text, "workload", service->workload);
    json_add_signed(&text, "weight", (int64_t)service->core.weight);
    json_add_signed(&text, "fresh_weight", (int64_t)service->core.fresh_weight);
    json_add_signed(&text, "timeout_usec", (int64_t)service->timeout_usec);
    json_array_begin(&text, "start_command");
    STRV_FOREACH(word, service->start_command)
        json_add_string(&text, NULL, *word);
    json_array_end(&text);
    json_object_end(&text);

    mkdir(SHED_DIRECTORY, 0700);
    return text.cut
               ? -ENOMEM
               : file_replace(cgroup_child(SHED_DIRECTORY, service->name).text, text.data, text.length, 0600);
}

void shed_mark_remove(const Service *service)
{
    unlink(cgroup_child(SHED_DIRECTORY, service->name).text);
    rmdir(SHED_DIRECTORY);
}

bool shed_marks_exist(void)
{
    return access(SHED_DIRECTORY, F_OK) == 0;
}

static void mark_take(Shedder *shedder, const char *file_name, json_t *mark)
{
    const char *name, *workload;
    json_int_t version, weight, fresh_weight, timeout_usec;
    json_t *command;
    if (json_unpack(mark, "{sI ss ss sI sI sI so}", "version", &version, "name", &name, "workload", &workload,
                    "weight", &weight, "fresh_weight", &fresh_weight, "timeout_usec", &timeout_usec,
                    "start_command", &command) < 0 ||
        version != MARK_VERSION || !streq(name, file_name))
        return;

    Service *service = service_get(shedder, name, workload);
    if (!service)
        return;
    service->core.weight = (uint64_t)weight;
    service->core.fresh_weight = (uint64_t)fresh_weight;
    service->timeout_usec = (uint64_t)timeout_usec;
    for (size_t i = 0; json_is_string(json_array_get(command, i)); i++)
        if (strv_add(&service->start_command, json_string_value(json_array_get(command, i))) < 0) {
            service_free(service);
            return;
        }
    service->ended_usec = now_usec();
    shed_note_stopped(&service->core, service->ended_usec);
    if (!service->start_command)
        services_follow_bus(shedder);
}

void shed_marks_load(Shedder *shedder)
{
    _cleanup_closedir_ DIR *directory = opendir(SHED_DIRECTORY);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        _cleanup_(text_done) Text text = { 0 };
        if (file_read_all(dirfd(directory), entry->d_name, MIB(1), &text) < 0)
            continue;
        json_t *mark = json_loads(text_string(&text), 0, NULL);
        mark_take(shedder, entry->d_name, mark);
        json_decref(mark);
    }
}
