/* The checks of `memgov doctor` that concern the host: kernel, cgroups, swap, journal and OOM killers. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/strv.h"
#include "cmd/ctl/doctor.h"
#include "cmd/ctl/why/event-log-read.h"
#include "linux/cgroup/host.h"
#include "linux/cgroup/psi.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/nonblock-writer.h"
#include "linux/proc/proc-events.h"
#include "policy/policy-file.h"

#define KERNEL_MIN "5.14"
#define KERNEL_RECLAIM "5.19" /* for memory.reclaim */
#define BOOT_WITH(word, more)                                                                     \
    (access("/etc/default/grub", F_OK) < 0                                                        \
         ? "add " word " to the kernel's command line, and reboot" more                           \
         : "add " word " to the kernel's command line (GRUB_CMDLINE_LINUX in /etc/default/grub, " \
           "then update-grub), and reboot" more)

static void kernel_examine(Doctor *doctor)
{
    struct utsname host = { 0 };
    uname(&host);
    if (strverscmp(host.release, KERNEL_MIN) >= 0)
        doctor_say(doctor, "kernel", GRADE_OK, NULL, "Linux %s", host.release);
    else
        doctor_say(doctor, "kernel", GRADE_FAULT, "install Linux " KERNEL_MIN " or later",
                   "Linux %s is too old for the cgroup back end", host.release);
}

static const char *mount_fix(void)
{
    if (init_is_systemd())
        return BOOT_WITH("systemd.unified_cgroup_hierarchy=1", "");
    return init_is_openrc() ? CGROUP_FIX_OPENRC : CGROUP_FIX_MOUNT;
}

static bool cgroups_examine(Doctor *doctor)
{
    struct statfs mount;
    if (statfs(CGROUP_MOUNT, &mount) < 0 || mount.f_type != CGROUP2_SUPER_MAGIC)
        doctor_say(doctor, "cgroups", GRADE_FAULT, mount_fix(),
                   CGROUP_MOUNT " is not cgroup v2, so the kernel enforces nothing");
    else if (!cgroup_has_memory("/", "cgroup.controllers"))
        doctor_say(doctor, "cgroups", GRADE_FAULT,
                   BOOT_WITH("cgroup_enable=memory", "; remove any cgroup_disable=memory"),
                   "the memory controller is off, so the kernel enforces nothing");
    else
        doctor_say(doctor, "cgroups", GRADE_OK, NULL, "v2, with the memory controller");
    return !cgroup_prepare();
}

static void pressure_examine(Doctor *doctor)
{
    Psi psi = PSI_CLOSED;
    if (psi_open(&psi, NULL) >= 0)
        doctor_say(doctor, "pressure", GRADE_OK, NULL, "the kernel reports stalls on memory");
    else
        doctor_say(doctor, "pressure", GRADE_NOTE, BOOT_WITH("psi=1", ""),
                   "the kernel reports no stalls, so only weight counts, and thrashing goes unseen");
    psi_close(&psi);
}

static void user_manager_examine(Doctor *doctor)
{
    Text group = TEXT_FIXED(128), fix = TEXT_FIXED(256);
    unsigned uid = geteuid();
    text_addf(&group, "/user.slice/user-%u.slice/user@%u.service", uid, uid);
    text_addf(&fix, "as root: loginctl enable-linger %u", uid);

    if (access(cgroup_file(group.data, "cgroup.procs").text, F_OK) < 0) {
        doctor_say(doctor, "run", GRADE_NOTE, fix.data,
                   "this user has no systemd manager, so 'memgov run' watches through /proc");
    } else if (!cgroup_has_memory(group.data, "cgroup.controllers")) {
        doctor_say(doctor, "run", GRADE_NOTE,
                   "put '[Service]' and 'Delegate=memory pids cpu' in "
                   "/etc/systemd/system/user@.service.d/memgov.conf, and reboot",
                   "this user's systemd has no memory controller, so 'memgov run' watches through /proc");
    } else if (!getenv("XDG_RUNTIME_DIR") && !getenv("DBUS_SESSION_BUS_ADDRESS")) {
        text_clear(&fix);
        text_addf(&fix, "export XDG_RUNTIME_DIR=/run/user/%u", uid);
        doctor_say(doctor, "run", GRADE_NOTE, fix.data,
                   "this shell cannot reach its user's systemd, so 'memgov run' watches through /proc");
    } else {
        doctor_say(doctor, "run", GRADE_OK, NULL, "'memgov run' gets a scope from this user's systemd");
    }
}

/* Predicts where `memgov run` would get its cgroups. Keep it in step with cmd/run/cgroup-setup.c. */
static void run_examine(Doctor *doctor, bool has_cgroups)
{
    CgroupPath own;
    if (!has_cgroups || proc_cgroup_read(0, "", own.text, sizeof(own.text)) < 0) {
        doctor_say(doctor, "run", GRADE_NOTE, NULL, "'memgov run' works, but watches through /proc");
        return;
    }

    bool writable =
        faccessat(AT_FDCWD, cgroup_file(own.text, "cgroup.subtree_control").text, W_OK, AT_EACCESS) == 0;
    bool in_place = writable && (sd_booted() <= 0 || cgroup_is_delegated(own.text));
    if (in_place && cgroup_has_memory(own.text, "cgroup.controllers"))
        doctor_say(doctor, "run", GRADE_OK, NULL, "'memgov run' makes its cgroups in %s", own.text);
    else if (in_place || sd_booted() <= 0)
        doctor_say(doctor, "run", GRADE_NOTE,
                   "run it as root, or in a writable cgroup that has the memory controller",
                   "memgov cannot set limits in cgroup %s, so 'memgov run' watches through /proc", own.text);
    else if (geteuid() == 0)
        doctor_say(doctor, "run", GRADE_OK, NULL, "'memgov run' gets a scope from systemd");
    else
        user_manager_examine(doctor);
}

static void on_proc_event(_unused_ const ProcEvent *proc_event, _unused_ void *userdata)
{
}

static void proc_events_examine(Doctor *doctor)
{
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    ProcEvents proc_events = { .handler = on_proc_event };
    if (sd_event_new(&event) >= 0 && proc_events_open(&proc_events, event) >= 0)
        doctor_say(doctor, "forks", GRADE_OK, NULL, "the kernel sends fork events");
    else
        doctor_say(doctor, "forks", GRADE_NOTE,
                   "run it outside a container, as root or on Linux 6.6 or later",
                   "the kernel sends this user no fork events, so new workers are found by a scan");
    proc_events_close(&proc_events);
}

static void swap_examine(Doctor *doctor)
{
    uint64_t swap_free, shared;
    host_sysinfo(&swap_free, &shared);
    struct utsname host = { 0 };
    uname(&host);
    if (strverscmp(host.release, KERNEL_RECLAIM) < 0)
        doctor_say(doctor, "swap", GRADE_NOTE, "install Linux " KERNEL_RECLAIM " or later",
                   "this kernel cannot page out a chosen worker; all other remedies work");
    else if (swap_free > 0)
        doctor_say(doctor, "swap", GRADE_OK, NULL, "%s free", format_size(swap_free).text);
    else
        doctor_say(doctor, "swap", GRADE_NOTE,
                   "add swap, or for one command, as root: memgov run --swap zram",
                   "none is free, so idle workers cannot be paged out; all other remedies work");
}

static void journal_examine(Doctor *doctor)
{
    if (!journal_exists())
        doctor_say(doctor, "journal", GRADE_NOTE, "give --events FILE to 'memgov run' and to 'memgov why'",
                   "there is none, so events go only to standard error");
    else if (!journal_is_readable())
        doctor_say(doctor, "journal", GRADE_NOTE,
                   "add the user to the group systemd-journal, and log in again",
                   "this user cannot read it, so 'memgov why' misses the daemon's events");
    else if (access("/var/log/journal", F_OK) < 0)
        doctor_say(doctor, "journal", GRADE_NOTE, "mkdir /var/log/journal && journalctl --flush",
                   "it is kept only in RAM, so a reboot loses the events for 'memgov why'");
    else
        doctor_say(doctor, "journal", GRADE_OK, NULL, "it keeps the events for 'memgov why'");
}

static void syslog_examine(Doctor *doctor)
{
    if (access(SYSLOG_SOCKET, F_OK) == 0)
        doctor_say(doctor, "syslog", GRADE_OK, NULL, "the daemon logs to " SYSLOG_SOCKET);
    else
        doctor_say(doctor, "syslog", GRADE_NOTE, "start syslogd", "there is no " SYSLOG_SOCKET " to log to");
}

static void events_file_examine(Doctor *doctor)
{
    _cleanup_(text_done) Text faults = { 0 };
    _cleanup_(host_config_done) HostConfig config = { 0 };
    if (host_config_load(HOST_CONFIG_FILE, &config, &faults) < 0)
        return;

    const char *path = host_config_events_file(&config);
    if (path)
        doctor_say(doctor, "events", GRADE_OK, NULL, "the daemon keeps up to %s in %s for 'memgov why'",
                   format_size(config.events.size).text, path);
    else
        doctor_say(doctor, "events", GRADE_NOTE, THEN_RELOAD("set events.size in " HOST_CONFIG_FILE),
                   "the daemon keeps none, so 'memgov why' tells only the present");
}

static void other_managers_examine(Doctor *doctor)
{
    static char *const managers[] = { "systemd-oomd", "earlyoom", "oomd", "nohang", "cgrulesengd", NULL };
    _cleanup_(pids_done) Pids pids = { 0 };
    proc_list(&pids);
    ARRAY_FOREACH(pid, pids.items, pids.n) {
        ProcStat stat;
        if (proc_stat_read(*pid, &stat) == 0 && strv_match(managers, stat.comm))
            doctor_say(doctor, "others", GRADE_NOTE, "keep it away from memgov's workloads, or stop it",
                       "%s (PID %d) runs too, and may kill or move a worker that memgov governs", stat.comm,
                       *pid);
    }
}

void doctor_examine_host(Doctor *doctor)
{
    kernel_examine(doctor);
    run_examine(doctor, cgroups_examine(doctor));
    pressure_examine(doctor);
    proc_events_examine(doctor);
    swap_examine(doctor);
    if (init_is_systemd()) {
        journal_examine(doctor);
    } else {
        syslog_examine(doctor);
        events_file_examine(doctor);
    }
    other_managers_examine(doctor);
}
