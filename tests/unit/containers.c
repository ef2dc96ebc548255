/* What memgov reads from container engines and their clients. */
#include "linux/containers/client.h"
#include "linux/containers/http.h"
#include "unit/test.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(a_client_names_its_container_only_before_the_image)
{
    static const struct {
        const char *line, *name; /* no name: not a client */
        bool attached;
    } rows[] = {
        { "docker run --rm --name web nginx", "web", true },
        { "docker container run -it -p 80:80 -eA=b --name=web nginx", "web", true },
        { "docker run --rm php -d x=1 --name other", "", true },
        { "docker run --attach stdout --init --name web nginx", "web", true },
        { "docker run -dit --name web nginx", "web", false },
        { "docker run -dp 80:80 --name web nginx", "web", false },
        { "podman --log-level info run --detach --cgroups=split --name web nginx", "web", false },
        { "docker start -ai web", "web", true },
        { "docker start --attach web", "web", true },
        { "podman start web", "web", false },
        { "docker run --name", "", true },
        { "podman system service", NULL, false },
        { "docker compose run web", NULL, false },
        { "docker exec web run", NULL, false },
        { "docker -H tcp://far run --name web nginx", NULL, false },
        { "", NULL, false },
    };
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows)) {
        char arguments[128] = "";
        size_t length = strlen(row->line);
        for (size_t i = 0; i < length; i++)
            arguments[i] = (char)(row->line[i] == ' ' ? '\0' : row->line[i]);

        ContainerClient client = { 0 };
        CU_ASSERT_EQUAL(container_client_parse(arguments, length + 1, &client), row->name != NULL);
        CU_ASSERT_STRING_EQUAL(client.name, row->name ? row->name : "");
        CU_ASSERT_EQUAL(client.attached, row->attached);
    }
}

TEST(a_containers_cgroup_is_the_one_with_its_id)
{
    static const struct {
        const char *own, *rest;
    } rows[] = {
        { "/system.slice/docker-" ID ".scope", "" },
        { "/docker/" ID, "/init.scope" },
        { "/machine.slice/libpod-" ID ".scope", "/container" },
        { "/libpod_parent/libpod-" ID, "" },
        { "/system.slice/web.service/libpod-payload-" ID, "" },
        { "", "/system.slice/web.service" },
        { "", "/machine.slice/libpod-conmon-" ID ".scope" },
        { "", "/../docker-" ID ".scope" },
    };
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows)) {
        Text path = TEXT_FIXED(256);
        text_addf(&path, "%s%s", row->own, row->rest);
        CU_ASSERT_EQUAL(container_cgroup_length(path.data, ID), strlen(row->own));
    }
}

TEST(a_head_may_come_in_pieces)
{
    static const char head[] = "HTTP/1.0 204 No Content\r\nServer: x\r\n\r\n";
    size_t length = 0;
    for (size_t n = 0; n < strlen(head); n++)
        CU_ASSERT_EQUAL(http_head_parse(head, n, &length), 0);
    CU_ASSERT_EQUAL(http_head_parse(head, strlen(head), &length), 204);
    CU_ASSERT_EQUAL(length, strlen(head));
    CU_ASSERT_EQUAL(http_head_parse("HTTP/1.0 2\r\n\r\n", 14, &length), -EBADMSG);
}
