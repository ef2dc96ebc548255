# shellcheck shell=sh disable=SC2016,SC2034
# The daemon under BusyBox's init: its cgroups, pid files, syslog, its file of events, and its crashes.
# shellcheck source=tests/init/lib.sh
. ./lib.sh

STARTED=$(date +%s)
SCRIPT=/etc/init.d/S30memgov
PID_FILE=/var/run/shop.pid
LIMITS='[workers]
high = 8M
[recycle]
method = signal'

begin "a stop leaves nothing, and the verbs name this init's script"
check 'memgov status'
check '[ "$(cat "/proc/$(daemon_pid)/oom_score_adj" "/proc/$(guardian_pid)/oom_score_adj" | uniq)" = -1000 ]'
check '$SCRIPT stop'
check '! pidof memgov'
check 'says "$SCRIPT start" memgov status && says "$SCRIPT start" memgov reload'

begin "without cgroup2 it says so, recycles through /proc, and takes the cgroups when they come"
umount "$CGROUPS"
policy loose '[match]' 'command = hog mark=loose *' "$LIMITS" 'replace_timeout = none'
memgov daemon 2>/dev/null &
bare=$!
await 'says "mount -t cgroup2" memgov status'
check 'says "mount -t cgroup2" memgov doctor'
no_systemd_advice
hog mark=loose grow=12M hold &
heavy=$!
await '! alive $heavy'
hog mark=loose hold &
quiet=$!
mount -t cgroup2 cgroup2 "$CGROUPS"
await 'is_placed $quiet loose'
check '! says degraded memgov status'

begin "a late syslogd gets what it missed; one that restarts or hangs costs nothing"
syslogd -n -O /tmp/syslog &
syslogd=$!
await 'test -S /dev/log'
memgov reload
await 'grep "daemon.notice memgov\[$bare\]: loose: .*worker $heavy " /tmp/syslog'
kill "$syslogd"
wait "$syslogd" || true
memgov pause loose >/dev/null
syslogd -n -O /tmp/syslog2 &
syslogd=$!
await 'grep "loose: .*pause" /tmp/syslog2'
memgov resume loose >/dev/null
kill -STOP "$syslogd"
for _ in $(seq 20); do check 'memgov reload'; done
kill -CONT "$syslogd"
await '[ "$(grep -c "loose: " /tmp/syslog2)" -ge 22 ]'

begin "a clean stop sends processes home"
kill "$bare"
wait "$bare"
check '[ "$(cgroup_of $quiet)" = / ] && no_cgroups_left'
check 'says "no longer governed" memgov why loose && says "worker $heavy" memgov why $heavy'

begin "match.user; a process under somebody's limit stays there; a policy for systemd is named"
policy users '[match]' 'user = user'
policy units '[match]' 'units = web@*'
mkdir "$CGROUPS/limited"
echo 50M >"$CGROUPS/limited/memory.max"
sh -c 'echo 0 >$1/limited/cgroup.procs; exec hog mark=loose hold' - "$CGROUPS" &
limited=$!
chmod 666 "$HOG_TRACE"
start-stop-daemon -S -b -c user -p /dev/null -x /usr/local/bin/hog -- mark=users hold
check '$SCRIPT start'
await 'is_placed "$(marked users)" users && is_placed $quiet loose && says "$limited" memgov status loose'
check '[ "$(cgroup_of $limited)" = /limited ]'
for verb in status doctor check why; do
    await 'says "match.units has no effect, since systemd does not run here" memgov $verb'
done
no_systemd_advice
kill "$limited" "$(marked users)"
rm /etc/memgov/policies.d/units.ini /etc/memgov/policies.d/users.ini

begin "a pid file that is late, and some that cannot be believed"
policy shop '[match]' "pid_file = $PID_FILE" "$LIMITS"
memgov reload
check 'says "nothing that it matches is running" memgov status shop'
await '[ "$(date +%s)" -gt $((STARTED + 7)) ]'
pool --replacement hold "mark=leaker await=/tmp/go rate=8M grow=16M hold" "mark=sound hold" &
master=$!
refused() {
    memgov reload
    await "says '$1' memgov status shop && says '$1' memgov check --matches"
    check '[ "$(cgroup_of $master)" = / ]'
    rm "$PID_FILE"
}
echo "$master" >"$PID_FILE" && chown user "$PID_FILE" && refused "names a process of another"
echo "$master" >"$PID_FILE" && chmod 666 "$PID_FILE" && refused "others than its owner"
daemon_pid >"$PID_FILE" && refused "it names memgov"
echo 2 >"$PID_FILE" && refused "it names a thread"
echo "$master" >"$PID_FILE" && touch -d "@$((STARTED + 1))" "$PID_FILE" && refused "reused the PID"

begin "the pool is governed, and only its leaker goes"
echo "$master" >"$PID_FILE"
await 'is_placed $master shop && is_placed "$(marked leaker)" shop && is_placed "$(marked sound)" shop'
touch /tmp/go
await '[ "$(events shop recycled)" = 1 ]'
check '! alive "$(marked leaker)" && alive "$(marked sound)" && alive $master'

begin "a crash leaves nothing frozen or held, with or without the guardian"
group=$CGROUPS$(cgroup_of "$(marked sound)")
supervisor=$(cat /run/memgov.pid)
is_lifted() {
    [ "$(cat "$group/cgroup.freeze" "$group/memory.high" | xargs)" = "0 max" ]
}
kill -STOP "$supervisor"
echo 1 >"$group/cgroup.freeze"
kill -KILL "$(daemon_pid)"
await is_lifted
kill -CONT "$supervisor"
await '! is_lifted && says "$(marked sound)" memgov status shop'
echo 1 >"$group/cgroup.freeze"
crashed=$(daemon_pid)
kill -KILL "$(guardian_pid)" "$crashed"
await 'grep -x 0 $group/cgroup.freeze && says "$(marked sound)" memgov status shop && says $quiet memgov status loose'
check '[ "$(daemon_pid)" != $crashed ] && [ "$CGROUPS$(cgroup_of "$(marked sound)")" = $group ]'

begin "a rewritten pid file moves on to the new master, and a stale one leaves no cgroup"
pool "mark=second hold" &
second=$!
echo "$second" >"$PID_FILE"
await 'is_placed $second shop && is_placed "$(marked second)" shop'
check '[ "$(cgroup_of $master)" = / ] && [ "$(cgroup_of "$(marked sound)")" = / ]'
kill "$second" "$master"
await 'says "nothing that it matches is running" memgov status shop && ! test -e $CGROUPS/memgov-adopted-shop'
check '! says degraded memgov status'

begin "a full, a read-only and a frozen disk cost only the file"
still_recycles() {
    hog mark=loose grow=12M hold &
    heavy=$!
    await '! alive $heavy && grep "worker $heavy " /tmp/syslog2'
}
mount -t tmpfs -o size=4k full /var/log/memgov
head -c 4096 /dev/zero >/var/log/memgov/filler
still_recycles
await 'says "No space left" memgov status && says "No space left" memgov doctor'
umount /var/log/memgov
mount -o remount,ro /
still_recycles
await 'says "Read-only file system" memgov status'
mount -o remount,rw /
fsfreeze --freeze /
still_recycles
fsfreeze --unfreeze /
await 'says "worker $heavy" memgov why $heavy && ! says "cannot write" memgov status'

begin "after a crash, a stop still removes every cgroup"
kill -KILL "$(daemon_pid)"
check '$SCRIPT stop'
check 'no_cgroups_left && alive $quiet && [ "$(cgroup_of $quiet)" = / ] && ! pidof memgov'
begin passed
