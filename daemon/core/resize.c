#include "core/governor.h"

void resize_step(Governor *governor)
{
    governor->resize.last_usec = governor->sample.now_usec;
}
