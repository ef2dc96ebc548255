/* Any bytes as an engine's reply, and as the command line of its client. */
#include <assert.h>

#include "linux/containers/client.h"
#include "linux/containers/http.h"

static void reply_try(const char *text, size_t n)
{
    size_t head_length = 0;
    int status = http_head_parse(text, n, &head_length);
    assert(status <= 0 || (status >= 200 && status <= 999 && head_length <= n));

    _cleanup_(json_document_done) JsonDocument body = { 0 };
    if (status <= 0 || json_parse(&body, text + head_length, n - head_length) < 0)
        return;

    ContainerState state;
    ContainerChange change;
    const char *id = container_event_parse(body.root, &change);
    assert(!id || container_id_is_valid(id));
    if (container_state_parse(body.root, &state) == 0) {
        assert(container_id_is_valid(state.id) && state.name[0] && state.pid >= 0);
        assert(container_cgroup_length(state.name, state.id) <= strlen(state.name));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    reply_try((const char *)bytes, n);

    _cleanup_free_ char *arguments = calloc(1, n + 1);
    ContainerClient client;
    if (container_client_parse(memcpy(arguments, bytes, n), n, &client))
        assert(strlen(client.name) < n);
    return 0;
}
