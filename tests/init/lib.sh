# shellcheck shell=sh
# What the tests under BusyBox share. Each stops at the first check that fails.
set -eu

EVENTS=/var/log/memgov/events.jsonl
CGROUPS=/sys/fs/cgroup
export HOG_TRACE=/tmp/trace

fail() {
    set +e
    echo "FAILED: $*"
    memgov status
    memgov why --count 25
    tail -n 20 "$HOG_TRACE"
    ps | sed '/\[.*\]$/d'
    dmesg | grep -i 'out of memory\|killed process\|segfault'
    head -n 3 /proc/meminfo
    exit 1
}

begin() {
    echo "$(cut -d ' ' -f 1 /proc/uptime) $*"
}

# check CONDITION and await CONDITION [SECONDS] take shell text.
check() {
    eval "$1" >/dev/null 2>&1 || fail "$1"
}

await() {
    deadline=$(($(date +%s) + ${2:-45}))
    until eval "$1" >/dev/null 2>&1; do
        [ "$(date +%s)" -lt "$deadline" ] || fail "waited for: $1"
        sleep 0.3
    done
}

# says TEXT COMMAND...: its output has the text, whatever its status.
says() {
    text=$1
    shift
    "$@" 2>&1 | grep -qF -- "$text"
}

# policy NAME LINE...
policy() {
    file=/etc/memgov/policies.d/$1.ini
    shift
    printf '%s\n' "$@" >"$file"
}

# events WORKLOAD ACTION: how many the daemon's files hold.
events() {
    cat "$EVENTS.1" "$EVENTS" 2>/dev/null | grep -c "\"workload\":\"$1\",\"action\":\"$2\"" || true
}

# marked WORD: the PID of the last hog that had the step mark=WORD.
marked() {
    awk -v word="$1" '$3 == word { pid = $2 } END { print pid }' "$HOG_TRACE"
}

cgroup_of() {
    sed -n 's/^0:://p' "/proc/$1/cgroup"
}

# is_placed PID WORKLOAD
is_placed() {
    cgroup_of "$1" | grep -q "^/memgov-adopted-$2/memgov/"
}

alive() {
    grep -qs '^State:.[RSD]' "/proc/$1/status"
}

daemon_pid() {
    awk -v lock=":$(stat -c %i /run/memgov/lock)\$" '$2 == "POSIX" && $6 ~ lock { print $5 }' /proc/locks
}

guardian_pid() {
    grep -lx mg-guardian /proc/[0-9]*/comm 2>/dev/null | cut -d / -f 3
}

no_cgroups_left() {
    [ -z "$(find "$CGROUPS" -maxdepth 1 -name 'memgov-adopted-*')" ]
}

# Only a policy that needs systemd may bring that name up.
no_systemd_advice() {
    for verb in status doctor check reload why; do
        if memgov "$verb" 2>&1 | grep -iE 'systemctl|journal|dbus|d-bus|Delegate=|systemd\.'; then
            fail "memgov $verb speaks of systemd"
        fi
    done
}
