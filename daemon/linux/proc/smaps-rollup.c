#include "linux/proc/smaps-rollup.h"

#include "linux/proc/parse.h"

void smaps_rollup_parser_feed(SmapsRollupParser *parser, const char *line)
{
    parser->anonymous += keyed_get(line, "Anonymous");
    parser->lazy += keyed_get(line, "LazyFree");
    parser->own += keyed_get(line, "Private_Dirty");
    parser->common += keyed_get(line, "Shared_Dirty") + keyed_get(line, "Shared_Clean");
    parser->swapped += keyed_get(line, "Swap");
    parser->swapped_part += keyed_get(line, "SwapPss");
    parser->has_shared_part |= keyed_find(line, "Pss_Shmem", &parser->shared_part);
}

SmapsRollup smaps_rollup_parser_finish(const SmapsRollupParser *parser)
{
    /* Private_Dirty also counts shared memory that nobody else maps. */
    uint64_t own_anonymous = less_by(parser->own, parser->shared_part);
    return (SmapsRollup){
        .anonymous = parser->anonymous,
        .lazy = parser->lazy,
        .anonymous_in_common = MIN(less_by(parser->anonymous, own_anonymous), parser->common),
        .swapped_in_common = parser->swapped_part > 0 ? less_by(parser->swapped, parser->swapped_part) : 0,
        .shared_part = parser->has_shared_part ? parser->shared_part : UNLIMITED,
    };
}
