/* Shedding in a closed loop: a host whose services take their memory when they start, and free it at a stop.
 */
#include "core/shed.h"

#include <limits.h>

#include "base/list.h"
#include "unit/test.h"

#define TICK_USEC MSEC(250)

typedef struct Board {
    ShedHost host;
    ShedService services[3], *list;
    uint64_t hidden; /* what the first service takes beyond its weight */
    unsigned n_stops[3];
} Board;

/* 100 MiB with a reserve of 10, and services of 20 MiB each at priorities -2, -1 and 0. */
static void board_init(Board *board)
{
    *board = (Board){ .host = { .now_usec = SECONDS(1), .reserve = MIB(10) } };
    for (int i = 0; i < 3; i++) {
        ShedService *service = &board->services[i];
        *service = (ShedService){ .priority = i - 2,
                                  .settle_usec = SECONDS(30),
                                  .weight = MIB(20),
                                  .yield = MIB(20),
                                  .fresh_weight = MIB(20),
                                  .may_change = true };
        LIST_PREPEND(board->list, service);
    }
}

static void board_run(Board *board, uint64_t other, uint64_t usec)
{
    ShedHost *host = &board->host;
    for (uint64_t end_usec = host->now_usec + usec; host->now_usec < end_usec; host->now_usec += TICK_USEC) {
        uint64_t used = other + (board->services[0].stopped ? 0 : board->hidden);
        LIST_FOREACH(service, board->list)
            used += service->stopped ? 0 : service->weight;
        host->available = less_by(MIB(100), used);

        ShedService *service = shed_choose_stop(board->list, host, INT_MAX);
        if (service) {
            shed_note_stopped(service, host->now_usec);
            board->n_stops[service - board->services]++;
        } else if ((service = shed_choose_start(board->list, host))) {
            shed_note_started(board->list, service, host->now_usec);
        }
    }
}

static unsigned stopped_mask(const Board *board)
{
    return (unsigned)(board->services[0].stopped | board->services[1].stopped << 1 |
                      board->services[2].stopped << 2);
}

TEST(the_lowest_priority_stops_first_and_starts_last)
{
    Board board;
    board_init(&board);
    board_run(&board, MIB(30), MINUTES(1));
    CU_ASSERT_EQUAL(stopped_mask(&board), 0);
    board_run(&board, MIB(35), MINUTES(1));
    CU_ASSERT_EQUAL(stopped_mask(&board), 1);
    board_run(&board, MIB(55), MINUTES(1));
    CU_ASSERT_EQUAL(stopped_mask(&board), 3);

    board_run(&board, 0, SECONDS(29));
    CU_ASSERT_EQUAL(stopped_mask(&board), 3);
    board_run(&board, 0, SECONDS(30));
    CU_ASSERT_EQUAL(stopped_mask(&board), 1);
    board_run(&board, 0, SECONDS(2));
    CU_ASSERT_EQUAL(stopped_mask(&board), 0);
}

TEST(a_service_that_fails_to_start_holds_no_other_back)
{
    Board board;
    board_init(&board);
    board_run(&board, MIB(55), MINUTES(1));
    for (int i = 0; i < 6; i++)
        shed_note_start_failed(&board.services[1], board.host.now_usec);
    board_run(&board, 0, SECONDS(31));
    CU_ASSERT_EQUAL(stopped_mask(&board), 2);
    board_run(&board, 0, HOURS(1));
    CU_ASSERT_EQUAL(stopped_mask(&board), 0);
}

TEST(the_room_that_its_own_stop_made_does_not_start_it)
{
    Board board;
    board_init(&board);
    for (int i = 0; i < 100; i++) {
        board_run(&board, MIB(31), MINUTES(5));
        board_run(&board, MIB(29), MINUTES(5));
    }
    CU_ASSERT_EQUAL(board.n_stops[0], 1);
    CU_ASSERT_EQUAL(stopped_mask(&board), 1);
}

TEST(room_that_comes_and_goes_does_not_start_it)
{
    Board board;
    board_init(&board);
    for (int i = 0; i < 100; i++) {
        board_run(&board, MIB(40), SECONDS(1));
        board_run(&board, 0, SECONDS(20));
    }
    CU_ASSERT_EQUAL(board.n_stops[0], 1);
}

TEST(a_service_that_never_fits_is_tried_ever_less_often)
{
    Board board;
    board_init(&board);
    board.hidden = MIB(15);
    board_run(&board, MIB(20), HOURS(24));
    CU_ASSERT(board.n_stops[0] > 24 && board.n_stops[0] < 60);
    CU_ASSERT_EQUAL(board.n_stops[1], 0);

    board.hidden = 0;
    board_run(&board, MIB(20), HOURS(12));
    board_run(&board, MIB(40), SECONDS(1));
    board_run(&board, MIB(20), SECONDS(31));
    CU_ASSERT_EQUAL(stopped_mask(&board), 0);
}

TEST(a_service_that_outgrew_the_host_gets_a_fresh_start)
{
    Board board;
    board_init(&board);
    board.services[0].weight = board.services[0].yield = MIB(55);
    board_run(&board, 0, MINUTES(10));
    CU_ASSERT_EQUAL(stopped_mask(&board), 1);
    board_run(&board, 0, SECONDS(30) + TICK_USEC);
    CU_ASSERT_EQUAL(stopped_mask(&board), 0);
}

TEST(nothing_is_stopped_that_cannot_help_or_that_outranks_the_next_workload)
{
    Board board;
    board_init(&board);
    ShedHost host = { SECONDS(1), .available = 0, .reserve = MIB(300) };
    CU_ASSERT_PTR_NULL(shed_choose_stop(board.list, &host, INT_MAX));

    host.reserve = MIB(10);
    CU_ASSERT_PTR_NULL(shed_choose_stop(board.list, &host, -2));
    board.services[0].yield = KIB(100);
    CU_ASSERT_PTR_EQUAL(shed_choose_stop(board.list, &host, INT_MAX), &board.services[1]);
    board.services[1].may_change = false;
    CU_ASSERT_PTR_EQUAL(shed_choose_stop(board.list, &host, INT_MAX), &board.services[2]);
}
