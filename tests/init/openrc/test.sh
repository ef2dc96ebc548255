# shellcheck shell=sh disable=SC2016,SC2034
# The daemon under OpenRC, which BusyBox's init starts, as on Alpine. There is a D-Bus, but no systemd.
# shellcheck source=tests/init/lib.sh
. ./lib.sh

begin "OpenRC has started memgov, which takes the pool out of its service's cgroup"
check 'rc-service memgov status'
master=$(cat /run/shop.pid)
await 'is_placed $master shop && is_placed "$(marked leaker)" shop'
touch /tmp/go
await '[ "$(events shop recycled)" = 1 ]'
check '! alive "$(marked leaker)" && alive "$(marked sound)"'

begin "a reload brings in a policy, which does not wait for the bus"
mkdir /run/dbus
cat >/tmp/bus.conf <<END
<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen>
<policy context="default"><allow user="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>
END
dbus-daemon --config-file=/tmp/bus.conf --fork
hog mark=loose hold &
loose=$!
policy loose '[match]' 'command = hog mark=loose *'
check 'rc-service memgov reload'
await 'is_placed $loose loose'
check 'memgov doctor'
no_systemd_advice

begin "a stop sends the pool back to its service's cgroup"
check 'rc-service memgov stop'
check '[ "$(cgroup_of $master)" = /shop ] && [ "$(cgroup_of "$(marked sound)")" = /shop ] && no_cgroups_left'
check 'says "rc-service memgov start" memgov status'

begin "the daemon is restarted after a crash, and follows a restart of the service"
check 'rc-service memgov start'
await 'is_placed $master shop'
crashed=$(daemon_pid)
kill -KILL "$crashed"
await 'says "$(marked sound)" memgov status shop && [ "$(daemon_pid)" != $crashed ]'
check 'rc-service shop restart'
await '! alive $master && is_placed "$(cat /run/shop.pid)" shop'
begin passed
