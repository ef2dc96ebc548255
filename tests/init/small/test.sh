# shellcheck shell=sh disable=SC2016,SC2034
# In 64 MiB, the main application stays up while a leaker is recycled RECYCLES times. Halfway, it needs
# more memory for a while, so the indexer gives way and comes back.
# shellcheck source=tests/init/lib.sh
. ./lib.sh

ANONYMOUS_MAX_KIB=512

meminfo() {
    awk -v key="$1:" '$1 == key { print $2, "KiB" }' /proc/meminfo
}

# anonymous_kib PID...: what they share with each other, after a fork or as shared memory, counts once.
anonymous_kib() {
    for pid; do cat "/proc/$pid/smaps_rollup"; done | awk '/^Pss_(Anon|Shmem):/ { sum += $2 } END { print sum }'
}

# All that the root disk has been sent, the file system's own blocks included.
disk_bytes() {
    sync
    awk '{ print $7 * 512 }' /sys/block/vda/stat
}

file_bytes() {
    cat "$EVENTS"* | wc -c
}

memory_note() {
    now=$(anonymous_kib "$daemon" "$guardian")
    most=$((now > most ? now : most))
}

indexer_gives_way() {
    begin "the main application needs more"
    check '[ "$(marked indexer)" = $indexer ] && alive $indexer'
    touch /tmp/busy
    await '[ "$(events indexer shed)" = 1 ] && ! alive $indexer'
    memory_note
    touch /tmp/calm
    await '[ "$(events indexer unshed)" = 1 ] && is_placed "$(marked indexer)" indexer'
    begin "the indexer gave way, and is back"
}

await 'is_placed "$(marked main)" main && is_placed "$(marked leaker)" leaker && is_placed "$(marked indexer)" indexer'
main=$(marked main) indexer=$(marked indexer) daemon=$(daemon_pid) guardian=$(guardian_pid) most=0
begin "PID 1 is $(readlink /proc/1/exe), on Linux $(uname -r)"
dmesg | sed -n 's/.*\(Memory: [0-9].*\)/\1/p'
echo "MemTotal $(meminfo MemTotal); with all services up, MemAvailable $(meminfo MemAvailable)"

if [ "${IDLE_SECONDS:-0}" -gt 0 ]; then
    disk=$(disk_bytes)
    sleep "$IDLE_SECONDS"
    idle=$(($(disk_bytes) - disk))
    echo "written in $IDLE_SECONDS s of idling: $idle bytes"
    check '[ $idle = 0 ]'
fi

begin "the leaker leaks"
disk=$(disk_bytes) file=$(file_bytes) n=0
touch /tmp/leak
while [ "$n" -lt "$RECYCLES" ]; do
    await '[ "$(events leaker recycled)" -gt $n ]'
    n=$(events leaker recycled)
    memory_note
    check 'grep -x "oom_kill 0" /proc/vmstat'
    [ $((n % 10)) != 0 ] || begin "$n recycles; MemAvailable $(meminfo MemAvailable), SUnreclaim $(meminfo SUnreclaim), daemon $now KiB"
    # Recycles that are hours apart share no write.
    sync
    [ "$n" -lt $((RECYCLES / 2)) ] || [ -e /tmp/busy ] || indexer_gives_way
done

begin "after $n recycles"
echo "for each: $((($(file_bytes) - file) / n)) bytes of events, $((($(disk_bytes) - disk) / n)) bytes to the disk"
echo "anonymous memory of the daemon and its guardian: at most $most KiB"
echo "  of which the guardian now: $(anonymous_kib "$guardian") KiB"
echo "  beside them, the init script's shell: $(anonymous_kib "$(cat /run/memgov.pid)") KiB"
echo "  locked, with the program's own pages: $(meminfo Mlocked)"
echo "times that the indexer was stopped: $(events indexer shed)"

check '[ "$(marked main)" = $main ] && alive $main && [ "$(daemon_pid)" = $daemon ]'
check '! grep " $main signal " $HOG_TRACE'
check '[ "$(events leaker kill)" = 0 ] && [ "$(events indexer shed)" = 1 ] && alive "$(marked indexer)"'
check '[ $most -gt 0 ] && [ $most -le $ANONYMOUS_MAX_KIB ]'
begin passed
