#include "linux/sockets/serving.h"

#include "unit/test.h"

/* Three requests and their answers, the last of each 100 ms ago in the same clock tick. */
static struct tcp_info tie(unsigned n_empty_acks)
{
    return (struct tcp_info){ .tcpi_data_segs_in = 3,
                              .tcpi_data_segs_out = 3,
                              .tcpi_segs_in = 2 + 3 + n_empty_acks,
                              .tcpi_last_data_recv = 100,
                              .tcpi_last_data_sent = 100,
                              .tcpi_last_ack_recv = 100 };
}

TEST(acknowledgements_tell_a_quick_answer_from_a_quick_next_request)
{
    struct tcp_info info = tie(1);
    CU_ASSERT(tcp_awaits_answer(&info));
    info.tcpi_unacked = 1;
    CU_ASSERT_FALSE(tcp_awaits_answer(&info));

    info = tie(1);
    info.tcpi_last_ack_recv = 60;
    CU_ASSERT_FALSE(tcp_awaits_answer(&info));
    info = tie(3);
    CU_ASSERT_FALSE(tcp_awaits_answer(&info));
}

TEST(a_connection_that_says_nothing_is_work_only_at_first)
{
    CU_ASSERT(tcp_awaits_answer(&(struct tcp_info){ .tcpi_last_data_recv = 10 }));
    CU_ASSERT_FALSE(tcp_awaits_answer(&(struct tcp_info){ .tcpi_last_data_recv = 2000 }));
}
