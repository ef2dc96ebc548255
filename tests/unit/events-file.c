#include "events/events-file.h"

#include <fcntl.h>
#include <unistd.h>

#include "linux/file.h"
#include "unit/test.h"

typedef struct Place {
    char top[32], directory[48], path[64], old[64];
} Place;

static Place place_new(void)
{
    Place place = { .top = "/tmp/memgov-events-XXXXXX" };
    CU_ASSERT_PTR_NOT_NULL(mkdtemp(place.top));
    snprintf(place.directory, sizeof(place.directory), "%s/log", place.top);
    snprintf(place.path, sizeof(place.path), "%s/events", place.directory);
    snprintf(place.old, sizeof(place.old), "%s/events" EVENTS_FILE_OLD, place.directory);
    return place;
}

static void place_done(Place *place)
{
    unlink(place->path);
    unlink(place->old);
    rmdir(place->directory);
    rmdir(place->top);
}

static int append(const Place *place, const char *lines)
{
    Text text = TEXT_FIXED(64);
    text_add(&text, lines);
    return events_file_append(place->path, 24, &text);
}

static bool holds(const char *path, const char *expected)
{
    char text[64];
    return file_read_small(AT_FDCWD, path, text, sizeof(text)) >= 0 && streq(text, expected);
}

TEST(two_files_keep_the_newest_lines_within_their_size)
{
    _cleanup_(place_done) Place place = place_new();
    static const char *const lines[] = { "aaaa\n", "bbbb\n", "cccc\n", "dddd\n", "eeee\n" };
    ARRAY_FOREACH(line, lines, ELEMENTSOF(lines))
        CU_ASSERT_EQUAL(append(&place, *line), 0);
    CU_ASSERT(holds(place.old, "cccc\ndddd\n"));
    CU_ASSERT(holds(place.path, "eeee\n"));
}

TEST(a_line_that_was_cut_short_does_not_spoil_the_next)
{
    _cleanup_(place_done) Place place = place_new();
    CU_ASSERT(append(&place, "aa") == 0 && append(&place, "bbbb\n") == 0);
    CU_ASSERT(holds(place.path, "aa\nbbbb\n"));
}

TEST(events_are_not_written_through_a_link)
{
    _cleanup_(place_done) Place place = place_new();
    CU_ASSERT(append(&place, "aaaa\n") == 0 && rename(place.path, place.old) == 0);
    CU_ASSERT(symlink(place.old, place.path) == 0 && append(&place, "bbbb\n") < 0);
    CU_ASSERT(unlink(place.path) == 0 && link(place.old, place.path) == 0 && append(&place, "bbbb\n") < 0);
    CU_ASSERT(holds(place.old, "aaaa\n"));
}
