#include "core/governor.h"

void leak_step(Governor *governor)
{
    governor->leak.last_usec = governor->sample.now_usec;
}
