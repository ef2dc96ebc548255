#include "sources/source.h"

#include "linux/log.h"
#include "sources/units/overrides.h"

static void on_refused(_unused_ void *owner, const char *unit, const char *why)
{
    log_error("cannot restore MemoryMax= of %s: %s", unit, why);
}

int sources_release_units(void)
{
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(bus_done) Bus bus = { 0 };
    int r = sd_event_new(&event);
    if (r >= 0)
        r = bus_init(&bus, event);
    if (r >= 0)
        r = bus_connect(&bus);
    if (r < 0)
        return log_errno(r, "cannot reach systemd");

    Overrides *overrides = overrides_of(&bus, on_refused);
    if (!overrides || overrides_finish(overrides) > 0)
        return log_errno(overrides ? -EIO : -ENOMEM, "some units keep memgov's MemoryMax=");
    return 0;
}
