#include "cmd/ctl/socket-advice.h"

#include "sources/match.h"

/* The units of a large fleet are alike, so a few stand for all. */
#define EXAMINED_MAX 100
#define ADVISED_MAX 5

typedef struct Adviser {
    sd_bus *bus;
    SocketFds of_systemd; /* those of socket units, and those that services have stored with it */
    ListenSockets listeners;
} Adviser;

static void adviser_done(Adviser *adviser)
{
    sd_bus_flush_close_unref(adviser->bus);
    socket_fds_done(&adviser->of_systemd);
    listen_sockets_done(&adviser->listeners);
}

static int unit_sockets_read(sd_bus *bus, const char *unit, SocketFds *ret)
{
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    _cleanup_(pids_done) Pids pids = { 0 };
    uint32_t pid;
    int r = sd_bus_call_method(bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "GetUnitProcesses", NULL,
                               &reply, "s", unit);
    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(sus)");
    while (r >= 0 && sd_bus_message_read(reply, "(sus)", NULL, &pid, NULL) > 0)
        r = pids_add(&pids, (pid_t)pid);
    return r < 0 ? r : socket_fds_read(pids.items, pids.n, ret);
}

/* In a unit file, a percent sign starts a specifier. */
static void listen_line_add(Text *out, const char *address)
{
    _cleanup_(text_done) Text escaped = { 0 };
    for (; *address; address++)
        text_add_bytes(&escaped, *address == '%' ? "%%" : address, *address == '%' ? 2 : 1);
    text_add(out, "'ListenStream=");
    text_add_plain(out, text_string(&escaped));
    text_add(out, "', ");
}

bool socket_advice_give(const char *unit, const SocketFds *held, const ListenSockets *listeners,
                        const SocketFds *of_systemd, SocketAdvice visit, void *userdata)
{
    _cleanup_(text_done) Text addresses = { 0 }, lines = { 0 }, finding = { 0 }, fix = { 0 };
    ARRAY_FOREACH(listener, listeners->items, listeners->n)
        if (socket_fds_find(held, listener->inode) && !socket_fds_find(of_systemd, listener->inode)) {
            text_add(&addresses, addresses.length > 0 ? ", " : "");
            text_add_plain(&addresses, listener->address);
            listen_line_add(&lines, listener->address);
        }
    if (addresses.length == 0)
        return false;

    int stem = (int)(strrchr(unit, '.') - unit);
    text_addf(&finding, "%s listens on %s by itself, so connections are refused while it restarts", unit,
              text_string(&addresses));
    text_addf(
        &fix,
        "if the server supports socket activation (it must take the socket from descriptor 3, and would "
        "otherwise fail to bind), put '[Socket]', %s'[Install]' and 'WantedBy=sockets.target' in "
        "/etc/systemd/system/%.*s.socket, stop the service, and enable and start the socket",
        text_string(&lines), stem, unit);
    visit(text_string(&finding), text_string(&fix), userdata);
    return true;
}

static bool unit_advise(Adviser *adviser, const char *unit, SocketAdvice visit, void *userdata)
{
    _cleanup_(socket_fds_done) SocketFds held = { 0 };
    return unit_is_service(unit) && unit_sockets_read(adviser->bus, unit, &held) >= 0 &&
           socket_advice_give(unit, &held, &adviser->listeners, &adviser->of_systemd, visit, userdata);
}

void socket_advice_visit(const Policy *policy, SocketAdvice visit, void *userdata)
{
    _cleanup_(matches_done) Matches matches = { 0 };
    _cleanup_(adviser_done) Adviser adviser = { 0 };
    if (!policy->match.units || policy->recycle.method == RECYCLE_NONE || match_list(policy, &matches) < 0 ||
        matches.n == 0 || sd_bus_open_system(&adviser.bus) < 0 ||
        socket_fds_read(&(pid_t){ 1 }, 1, &adviser.of_systemd) < 0 ||
        listen_sockets_read(1, &adviser.listeners) < 0)
        return;

    size_t n_advised = 0;
    ARRAY_FOREACH(match, matches.items, MIN(matches.n, EXAMINED_MAX))
        if (n_advised < ADVISED_MAX)
            n_advised += unit_advise(&adviser, match->unit, visit, userdata);
}
