#include "linux/swap-areas.h"

#include "unit/test.h"

#define HEADING "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"

static uint64_t zram_ram(const char *name)
{
    return streq(name, "zram1") ? MIB(3) : 0;
}

TEST(areas_are_summed)
{
    SwapAreas areas = swap_areas_parse(HEADING "/my\\040swap   file\t\t20480\t\t1024\t\t-2\n"
                                               "/zram1   partition\t10240\t\t8192\t\t100\n",
                                       zram_ram);
    CU_ASSERT_EQUAL(areas.size, MIB(30));
    CU_ASSERT_EQUAL(areas.used, MIB(9));
    CU_ASSERT_EQUAL(areas.zram_used, MIB(8));
    CU_ASSERT_EQUAL(areas.zram_ram, MIB(3));
    CU_ASSERT_EQUAL(swap_areas_parse(HEADING, zram_ram).size, 0);
}

TEST(the_next_page_goes_to_the_highest_priority_with_room)
{
    static const struct {
        const char *text;
        bool next_is_disk;
    } cases[] = {
        { HEADING "/dev/zram0 partition 9000 0 5\n/dev/sda2 partition 9000 0 -2\n", false },
        { HEADING "/dev/zram0 partition 9000 8990 5\n/dev/sda2 partition 9000 0 -2\n", true },
        { HEADING "/dev/zram0 partition 9000 0 -3\n/dev/sda2 partition 9000 0 -2\n", true },
        { HEADING "/dev/sda2 partition 9000 0 5\n/dev/zram0 partition 9000 0 5\n", true },
        { HEADING "/var/zram0 file 9000 0 -2\n", true },
    };
    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases))
        CU_ASSERT_EQUAL(swap_areas_parse(row->text, zram_ram).next_is_disk, row->next_is_disk);
}
