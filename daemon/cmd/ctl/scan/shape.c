/* Tells what a service is from its processes: its leader and workers, its preset, and whether it is the
 * system's. */
#include <assert.h>

#include "base/strv.h"
#include "cmd/ctl/scan/scan.h"

/* Restarting one of these could cut off the operator, or end every other service. */
static char *const system_units[] = {
    "systemd-*",     "user@*",        "*getty@*",   "console-getty.*",
    "dbus*",         "ssh.*",         "ssh@*",      "sshd*",
    "memgov.*",      "podman.*",      "docker.*",   "containerd.*",
    "snap.docker.*", "snap.lxd.*",    "lxc*",       "incus*",
    "libvirtd.*",    "virt*d.*",      "ifup@*",     "networking.*",
    "openvpn*",      "cloud-*",       "rc-local.*", "rescue.*",
    "emergency.*",   "debug-shell.*", "apt-daily*", "unattended-upgrades.*",
    "nfs-*",         "rpc*",          NULL,
};
static char *const system_programs[] = {
    "systemd", "systemd-*", "udevd",          "sshd",           "sshd-*",     "dropbear",
    "*getty",  "login",     "dbus-*",         "memgov",         "dockerd",    "containerd*",
    "conmon",  "crio",      "kubelet",        "k3s*",           "cron",       "crond",
    "atd",     "*syslogd",  "syslog-ng",      "klogd",          "auditd",     "chronyd",
    "ntpd",    "dhclient",  "dhcpcd",         "udhcpc",         "tailscaled", "earlyoom",
    "oomd",    "monit",     "NetworkManager", "wpa_supplicant", "snapd",      "Xorg",
    "gdm*",    "sddm",      "lightdm",        "tmux*",          "SCREEN",     NULL,
};

#define CHILD_FOREACH(child, parent)                                                        \
    for (const ScanProcess *child = (parent)->children; child; child = child->next_sibling) \
        if (child->service == (parent)->service)

static size_t descendants_count(const ScanProcess *process)
{
    size_t n = 0;
    CHILD_FOREACH(child, process)
    n += 1 + descendants_count(child);
    return n;
}

void service_find_top(ScanService *service)
{
    size_t most = 0;
    service->top = NULL;
    PROCESS_FOREACH(process, service) {
        if (process->parent && process->parent->service == service)
            continue;
        size_t n = descendants_count(process);
        if (!service->top || n > most ||
            (n == most && process->stat.start_ticks <= service->top->stat.start_ticks)) {
            service->top = process;
            most = n;
        }
    }
    assert(service->top);
}

/* Its forks, and the children that run its program anew, as those of Node and uvicorn do. */
static unsigned workers_count(const ScanProcess *master)
{
    unsigned n = 0;
    CHILD_FOREACH(child, master)
    n += child->stat.forked || streq(child->program, master->program);
    return n;
}

static const Policy *preset_find(const Scan *scan, const ScanProcess *process, bool for_relief)
{
    ARRAY_FOREACH(item, scan->presets.items, scan->presets.n) {
        const Policy *preset = *item;
        if (preset_only_relieves(preset) == for_relief && scan_process_is(process, preset->scan.programs) &&
            workers_count(process) >= preset->scan.min_workers &&
            (preset->scan.master_handles == 0 ||
             proc_handles_signal(process->pid, preset->scan.master_handles)))
            return preset;
    }
    return NULL;
}

static const Policy *preset_fit(const Scan *scan, const ScanProcess *process)
{
    return preset_find(scan, process, false);
}

bool scan_process_has_preset(const Scan *scan, const ScanProcess *process)
{
    return preset_fit(scan, process);
}

/* The one child of a process that may only be its wrapper; or NULL. */
static const ScanProcess *wrapped_child(const ScanProcess *process)
{
    const ScanProcess *only = NULL;
    CHILD_FOREACH(child, process)
    {
        if (only || child->stat.forked)
            return NULL;
        only = child;
    }
    return only;
}

static void leader_find(const Scan *scan, ScanService *service)
{
    const ScanProcess *heaviest = service->top, *next = service->top;
    do {
        service->leader = next;
        service->preset = preset_fit(scan, next);
        if (service->preset || next->stat.rss_pages > heaviest->stat.rss_pages)
            heaviest = next;
    } while (!service->preset && (next = wrapped_child(next)));
    service->program = scan_process_name(heaviest);
    service->relief_preset = service->preset ? NULL : preset_find(scan, heaviest, true);

    if (service->preset && service->preset->recycle.method == RECYCLE_RESTART)
        return;
    service->n_workers = workers_count(service->leader);

    /* Under a known master, as under the daemon, each child is a worker. */
    if (preset_is_for_pool(service->preset)) {
        service->n_workers = 0;
        CHILD_FOREACH(child, service->leader)
        service->n_workers += !strv_match(service->preset->workers.protect, child->command);
    }
}

void service_find_shape(const Scan *scan, ScanService *service)
{
    service_find_top(service);
    leader_find(scan, service);
    service->is_system = !service->container && !service->is_under_run && !service->hides_container &&
                         scan_process_is(service->top, system_programs);
    service->is_system |= service->unit && strv_match(system_units, service->unit);

    /* A database is no safer to end for running beside an application, or under a supervisor. */
    PROCESS_FOREACH(process, service) {
        const Policy *preset = preset_fit(scan, process);
        if ((preset && preset->workload.warn_only) || scan_process_is(process, system_programs))
            service->fragile = process;
    }
}

static int name_compare(const void *a, const void *b)
{
    return strcmp((*(ScanService *const *)a)->name, (*(ScanService *const *)b)->name);
}

/* The length of "NAME@" for an instance of a template, else 0. */
static size_t template_length(const ScanService *service)
{
    const char *at = service->unit ? strchr(service->unit, '@') : NULL;
    return at ? (size_t)(at - service->unit) + 1 : 0;
}

/* A pool needs a policy of its own. */
static bool instances_are_alike(const ScanService *a, const ScanService *b)
{
    return !service_has_pool_preset(a) && service_preset(a) == service_preset(b) &&
           streq(a->program, b->program) && a->policy == b->policy && a->is_under_run == b->is_under_run &&
           !a->fragile == !b->fragile && !a->container == !b->container &&
           a->hides_container == b->hides_container && service_is_pool(a) == service_is_pool(b);
}

/* One glob will match the family, so all of a template's instances must be alike. */
static int family_merge(ScanService **instances, size_t n)
{
    ScanService *first = instances[0];
    for (size_t i = 1; i < n; i++)
        if (!instances_are_alike(first, instances[i]))
            return 0;

    Text name = TEXT_FIXED(512);
    text_addf(&name, "%.*s*.service", (int)template_length(first), first->unit);
    free(first->name);
    first->name = strdup(name.data);
    first->n_units = n;
    for (size_t i = 1; i < n; i++) {
        first->weight += instances[i]->weight;
        service_disown_processes(instances[i]);
    }
    return first->name ? 0 : -ENOMEM;
}

int families_merge(Scan *scan)
{
    int r = 0;
    qsort(scan->services, scan->n_services, sizeof(ScanService *), name_compare);
    for (size_t i = 0, n; r == 0 && i < scan->n_services; i += n) {
        ScanService **first = &scan->services[i];
        size_t length = template_length(*first);
        n = 1;
        while (length > 0 && i + n < scan->n_services && template_length(first[n]) == length &&
               strncmp(first[0]->unit, first[n]->unit, length) == 0)
            n++;
        r = n > 1 ? family_merge(first, n) : 0;
    }
    scan_sweep(scan);
    return r;
}
