#include "core/governor.h"

void batch_step(Governor *governor)
{
    governor->batch.last_usec = governor->sample.now_usec;
}
