# shellcheck shell=sh disable=SC2016,SC2034
# Without the memory controller, the daemon says so, and recycles through /proc.
# shellcheck source=tests/init/lib.sh
. ./lib.sh

pool --replacement hold "mark=leaker rate=8M grow=16M hold" "mark=sound hold" &
echo $! >/run/shop.pid
policy shop '[match]' 'pid_file = /run/shop.pid' '[workers]' 'high = 8M' '[recycle]' 'method = signal'
memgov reload

await '[ "$(events shop recycled)" = 1 ]'
check '! alive "$(marked leaker)" && alive "$(marked sound)" && no_cgroups_left'
for verb in status doctor why; do
    check 'says cgroup_enable=memory memgov $verb'
done
no_systemd_advice
begin passed
