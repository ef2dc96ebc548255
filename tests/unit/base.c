#include "base/json.h"
#include "base/map.h"
#include "base/string-pool.h"
#include "base/text.h"
#include "unit/test.h"

TEST(sizes_as_people_spell_them)
{
    static const char *const spellings[] = { "2G", "2 GB",  "2GiB",       "2Gi",
                                             "2g", "2048M", "2147483648", "2.0 gib" };
    uint64_t bytes = 0;
    ARRAY_FOREACH(text, spellings, ELEMENTSOF(spellings))
        CU_ASSERT(size_parse(*text, &bytes) == 0 && bytes == GIB(2));
    CU_ASSERT(size_parse("1.5K", &bytes) == 0 && bytes == 1536);
    CU_ASSERT(size_parse("infinity", &bytes) == 0 && bytes == UNLIMITED);
}

TEST(bad_sizes_are_refused)
{
    static const char *const spellings[] = { "", "G", "-1", "1,5G", "1.G", "2 X", "2G 3", "1e3", "0x10" };
    uint64_t bytes;
    ARRAY_FOREACH(text, spellings, ELEMENTSOF(spellings))
        CU_ASSERT_EQUAL(size_parse(*text, &bytes), -EINVAL);
    CU_ASSERT_EQUAL(size_parse("99999999999999999999", &bytes), -ERANGE);
    CU_ASSERT_EQUAL(size_parse("20000P", &bytes), -ERANGE);
}

TEST(times_and_shares)
{
    uint64_t usec;
    CU_ASSERT(time_parse("30", &usec) == 0 && usec == SECONDS(30));
    CU_ASSERT(time_parse("1h 30min", &usec) == 0 && usec == MINUTES(90));
    CU_ASSERT(time_parse("0.3 s", &usec) == 0 && usec == MSEC(300));
    CU_ASSERT_EQUAL(time_parse("1 30", &usec), -EINVAL);

    unsigned share;
    CU_ASSERT(share_parse("12.3 %", &share) == 0 && share == 1230);
    CU_ASSERT_EQUAL(share_parse("12", &share), -EINVAL);
    CU_ASSERT_EQUAL(share_parse("101%", &share), -ERANGE);
}

TEST(figures_carry_their_units)
{
    CU_ASSERT_STRING_EQUAL(format_size(MIB(612)).text, "612 MiB");
    CU_ASSERT_STRING_EQUAL(format_size(MIB(1740)).text, "1.7 GiB");
    CU_ASSERT_STRING_EQUAL(format_size(GIB(1) - 1).text, "1 GiB");
    CU_ASSERT_STRING_EQUAL(format_time(MSEC(1500)).text, "1.5 s");
    CU_ASSERT_STRING_EQUAL(format_rate((int64_t)MIB(12)).text, "12 MiB/min");
    CU_ASSERT_STRING_EQUAL(format_rate((int64_t)MIB(1200)).text, "20 MiB/s");
    CU_ASSERT_STRING_EQUAL(format_share(1250).text, "12.5%");
}

TEST(hostile_text_stays_text)
{
    Text text = TEXT_FIXED(128);
    text_add_plain(&text, "a\n\033[1m\xff\xc2\x9b\xc3\xa9");
    CU_ASSERT_STRING_EQUAL(text.data, "a\\x0a\\x1b[1m\\xff\\xc2\\x9b\xc3\xa9");

    text_clear(&text);
    json_object_begin(&text, NULL);
    json_add_string(&text, "a", "\"\\\n\xff");
    json_add_seconds(&text, "b", MSEC(1500));
    json_add_unsigned(&text, "c", UNLIMITED);
    json_object_end(&text);
    CU_ASSERT_STRING_EQUAL(text.data, "{\"a\":\"\\\"\\\\\\u000a\\\\xff\",\"b\":1.500000,\"c\":null}");
}

TEST(fixed_text_is_cut_not_overrun)
{
    Text text = TEXT_FIXED(8);
    text_add(&text, "1234");
    text_addf(&text, "%d", 5678);
    text_add(&text, "9");
    CU_ASSERT(text.cut);
    CU_ASSERT_STRING_EQUAL(text.data, "1234");
}

TEST(names_with_the_same_hash_are_told_apart)
{
    char first[] = "8yn0iYCKYHlIj4-BwPqk.service", second[] = "GReLUrM4wMqfg9yzV3KQ.service";
    CU_ASSERT_EQUAL(hash_string(first), hash_string(second));

    NameMap names = { 0 };
    CU_ASSERT_EQUAL(name_map_put(&names, first, first), 0);
    CU_ASSERT_PTR_NULL(name_map_get(&names, second));
    CU_ASSERT_EQUAL(name_map_put(&names, second, second), 0);
    CU_ASSERT_PTR_EQUAL(name_map_get(&names, "8yn0iYCKYHlIj4-BwPqk.service"), first);
    name_map_remove(&names, first);
    CU_ASSERT_PTR_EQUAL(name_map_get(&names, second), second);
    map_done(&names.map);
}

TEST(map_finds_what_is_left_after_removals)
{
    static char values[3000];
    _cleanup_(map_done) Map map = { 0 };
    for (size_t i = 0; i < sizeof(values); i++)
        CU_ASSERT_EQUAL(map_put(&map, i * i, &values[i]), 0);
    for (size_t i = 0; i < sizeof(values); i += 3)
        map_remove(&map, i * i);

    size_t n_right = 0;
    for (size_t i = 0; i < sizeof(values); i++)
        n_right += map_get(&map, i * i) == (i % 3 ? &values[i] : NULL);
    CU_ASSERT_EQUAL(n_right, sizeof(values));
    CU_ASSERT_EQUAL(map.n, 2000);
}

TEST(a_string_pool_keeps_one_copy_while_it_is_used)
{
    StringPool pool = { 0 };
    char text[] = "worker";
    const char *first = string_pool_replace(&pool, NULL, text);
    const char *second = string_pool_replace(&pool, "", text);
    CU_ASSERT(first == second && first != text);
    CU_ASSERT_PTR_EQUAL(string_pool_replace(&pool, second, second), first);

    first = string_pool_replace(&pool, first, "master");
    CU_ASSERT_STRING_EQUAL(first, "master");
    CU_ASSERT_STRING_EQUAL(second, "worker");
    CU_ASSERT_STRING_EQUAL(string_pool_replace(&pool, first, ""), "");
    string_pool_remove(&pool, second);
    CU_ASSERT_EQUAL(pool.entries.map.n, 0);
}
