#include "core/governor.h"

void reclaim_step(Governor *governor)
{
    governor->reclaim.last_usec = governor->sample.now_usec;
}
