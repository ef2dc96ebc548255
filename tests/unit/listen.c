#include "cmd/run/listen.h"

#include <arpa/inet.h>

#include "unit/test.h"

TEST(addresses_have_the_forms_of_listen_stream)
{
    static const struct {
        const char *text;
        int family;
        uint16_t port;
        bool is_port_only;
    } rows[] = {
        { "8080", AF_INET6, 8080, true },
        { ":80", AF_INET6, 80, true },
        { "0.0.0.0:65535", AF_INET, 65535, false },
        { "localhost:1", AF_INET, 1, false },
        { "[::1]:443", AF_INET6, 443, false },
        { "/run/a:b", AF_UNIX, 0, false },
        { "@name", AF_UNIX, 0, false },
    };
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows)) {
        ListenAddress address;
        CU_ASSERT_PTR_NULL(listen_address_parse(row->text, &address));
        CU_ASSERT_EQUAL(address.any.sa_family, row->family);
        CU_ASSERT_EQUAL(address.is_port_only, row->is_port_only);
        CU_ASSERT(row->port == 0 || ntohs(((struct sockaddr_in *)&address.storage)->sin_port) == row->port);
    }
}

TEST(other_addresses_are_refused)
{
    char long_path[109] = "";
    memset(long_path, '/', sizeof(long_path) - 1);
    const char *const texts[] = { "",         "0",        "65536", "18446744073709551696",
                                  "-1",       "80x",      "http",  "name:80",
                                  "1.2.3:80", "::1:80",   "[::1]", "[]:80",
                                  "[:80",     "1.2.3.4:", "@",     "./socket",
                                  long_path };
    ARRAY_FOREACH(text, texts, ELEMENTSOF(texts))
        CU_ASSERT_PTR_NOT_NULL(listen_address_parse(*text, &(ListenAddress){ 0 }));
}
