/* Chooses what a policy may safely do to each service, and finds what the service lacks. */
#include <limits.h>
#include <unistd.h>

#include "cmd/ctl/scan/scan.h"
#include "cmd/ctl/socket-advice.h"
#include "linux/cgroup/cgroup.h"
#include "linux/containers/containers.h"
#include "linux/file.h"

static void lack_add(ScanService *service, const char *name, const char *finding, const char *fix)
{
    Lack lack = { name, strdup(finding), strdup(fix) };
    if (lack.finding && lack.fix && service->n_lacks < LACKS_MAX) {
        service->lacks[service->n_lacks++] = lack;
        return;
    }
    free(lack.finding);
    free(lack.fix);
}

/* For a family, the drop-in is its template's. */
static void setting_lack_add(ScanService *service, const char *setting, const char *finding,
                             bool needs_restart)
{
    Text fix = TEXT_FIXED(1024);
    int stem = (int)strcspn(service->name, "*");
    text_addf(&fix,
              "put '[Service]' and '%s' in /etc/systemd/system/%.*s%s.d/memgov.conf, and run 'systemctl "
              "daemon-reload'%s",
              setting, stem, service->name, service->n_units > 1 ? ".service" : "",
              needs_restart ? "; it applies from the next restart" : "");
    lack_add(service, setting, finding, fix.data);
}

static bool kills_all(const UnitFacts *facts)
{
    return streq(facts->kill_mode, "mixed") || streq(facts->kill_mode, "control-group");
}

static bool is_job(const UnitFacts *facts)
{
    return streq(facts->type, "oneshot") || facts->has_timer;
}

static void unit_lacks_find(ScanService *service)
{
    const UnitFacts *facts = &service->facts;
    if (!service->is_accounted && !service->container && !cgroup_prepare())
        setting_lack_add(service, "MemoryAccounting=yes", "its cgroup does not count its memory", true);
    if (facts->n_unanswered > 0 || service->fragile)
        return;

    if (service_has_pool_preset(service)) {
        if (!facts->delegated)
            setting_lack_add(service, "Delegate=yes",
                             "memgov can recycle its workers, but the kernel enforces no limit on them",
                             true);
        if (!kills_all(facts))
            setting_lack_add(service, "KillMode=mixed",
                             "processes may outlive it, so memgov gives its workers no cgroups", false);
    } else if (streq(facts->restart, "no") && !is_job(facts)) {
        setting_lack_add(service, "Restart=on-failure", "if it is killed for memory, it stays down", false);
    }
}

static bool program_is_installed(const char *name)
{
    for (const char *at = getenv("PATH") ?: "/usr/bin:/bin"; *at; at += *at == ':') {
        Text path = TEXT_FIXED(PATH_MAX);
        int n = (int)strcspn(at, ":");
        text_addf(&path, "%.*s/%s", n, at, name);
        if (n > 0 && access(path.data, X_OK) == 0)
            return true;
        at += n;
    }
    return false;
}

static void relief_lacks_find(ScanService *service)
{
    const Policy *preset = service->relief_preset;
    if (!preset || !preset->scan.requires || program_is_installed(preset->scan.requires))
        return;

    Text fix = TEXT_FIXED(256);
    text_addf(&fix, "install %s, and set preset = %s in its policy", preset->scan.requires, preset->name);
    lack_add(service, preset->scan.requires, "it cannot be asked to give memory back", fix.data);
    service->relief_preset = NULL;
}

static void lacks_find(ScanService *service)
{
    relief_lacks_find(service);
    if (service->unit)
        unit_lacks_find(service);
    else if (service->is_podman && access(engine_socket(ENGINE_PODMAN), F_OK) < 0)
        lack_add(service, "podman.socket", "the daemon cannot find it", FIX_PODMAN_SOCKET);
    else if (!service->container && !service->pid_file && service->preset && !service->policy)
        lack_add(service, "pid file", "the daemon cannot find it again",
                 "have it write one in /run, or start it with 'memgov run --policy' and its preset");
}

/* Why restarting it as a whole might lose work, or NULL. */
static const char *restart_objection(const ScanService *service)
{
    const UnitFacts *facts = &service->facts;
    if (service->hides_container)
        return "what its container runs cannot be seen";
    if (service->auto_remove && !service->unit)
        return "it was started with --rm, so a restart would remove it";
    if (facts->n_unanswered > 0)
        return "systemd did not tell how it is set up";
    if (is_job(facts))
        return "it is a job, which a restart would begin again";
    if (service->preset)
        return NULL;
    if (service_is_pool(service))
        return "no preset fits its pool, so how its workers end safely is not known";
    if (service->unit && !service->container && !kills_all(facts))
        return "by its KillMode=, it leaves work to processes that outlive it";
    if (!service->listens && (!service->unit || streq(facts->restart, "no")))
        return "it is not seen to listen, nor set to restart, so it may be a job";
    return NULL;
}

static Remedy remedy_choose(const ScanService *service, const char **why)
{
    if (service->is_system) {
        *why = "it is the system's own";
        return REMEDY_NO_POLICY;
    }
    if (!service->unit && !service->container && !(service->pid_file && service->preset)) {
        *why = "without systemd, only a server with a preset and a pid file can be named safely";
        return REMEDY_NO_POLICY;
    }

    if (service->fragile)
        *why = "it has a process that must not be ended";
    else if (service_has_pool_preset(service))
        *why = service->preset->scan.condition ? "its preset has a condition that cannot be seen" : NULL;
    else if (service->pid_file)
        *why = "without systemd, how to start it again is not known";
    else
        *why = restart_objection(service);

    if (*why)
        return REMEDY_WARN;
    return service_has_pool_preset(service) ? REMEDY_RECYCLE : REMEDY_RESTART;
}

/* Most services share a network namespace, whose table of sockets is slow to read. */
typedef struct Listeners {
    ListenSockets of_host, of_other;
    SocketFds of_systemd;
    bool are_read;
} Listeners;

static void listeners_done(Listeners *listeners)
{
    listen_sockets_done(&listeners->of_host);
    listen_sockets_done(&listeners->of_other);
    socket_fds_done(&listeners->of_systemd);
}

static const ListenSockets *listeners_of(Listeners *listeners, pid_t pid)
{
    if (!listeners->are_read) {
        listen_sockets_read(0, &listeners->of_host);
        socket_fds_read(&(pid_t){ 1 }, 1, &listeners->of_systemd);
        listeners->are_read = true;
    }
    if (file_is_same(proc_path(pid, "ns/net").text, proc_path(0, "ns/net").text))
        return &listeners->of_host;
    listen_sockets_read(pid, &listeners->of_other);
    return &listeners->of_other;
}

static void on_socket_advice(const char *finding, const char *fix, void *userdata)
{
    lack_add(userdata, "socket unit", finding, fix);
}

static void sockets_examine(Scan *scan, ScanService *service, Listeners *listeners)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    _cleanup_(socket_fds_done) SocketFds held = { 0 };
    PROCESS_FOREACH(process, service)
        pids_add(&pids, process->pid);
    if (socket_fds_read(pids.items, pids.n, &held) == -EACCES)
        scan_note(scan, "The sockets of other users' processes cannot be seen; run this as root for those.");
    if (held.n == 0)
        return;

    const ListenSockets *sockets = listeners_of(listeners, service->leader->pid);
    ARRAY_FOREACH(listener, sockets->items, sockets->n)
        service->listens |= socket_fds_find(&held, listener->inode) != NULL;
    if (service->n_units == 1 && !service->container && listeners->of_systemd.n > 0 &&
        !restart_objection(service))
        socket_advice_give(service->unit, &held, sockets, &listeners->of_systemd, on_socket_advice, service);
}

void services_plan(Scan *scan)
{
    _cleanup_(listeners_done) Listeners listeners = { 0 };
    SERVICE_FOREACH(service, scan)
    {
        const UnitFacts *facts = &service->facts;
        service->is_system |= facts->type[0] && facts->n_unanswered == 0 &&
                              (streq(facts->type, "dbus") || !facts->has_default_dependencies);
        if (!service->is_system)
            lacks_find(service);
        if (!service->is_system && !service->fragile && !service_has_pool_preset(service) &&
            (service->unit || service->container))
            sockets_examine(scan, service, &listeners);
        service->remedy = remedy_choose(service, &service->why);
    }
}
