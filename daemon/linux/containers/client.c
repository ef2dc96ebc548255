#include "linux/containers/client.h"

#include "base/strv.h"
#include "base/text.h"

#define SHORT_ID_LENGTH 12

/* Options of `run` and `start` that take no value. They tell where the image or the container is named. */
static char *const flags[] = {
    "--attach",
    "--detach",
    "--disable-content-trust",
    "--env-host",
    "--http-proxy",
    "--init",
    "--interactive",
    "--no-healthcheck",
    "--no-hostname",
    "--no-hosts",
    "--oom-kill-disable",
    "--passwd",
    "--privileged",
    "--publish-all",
    "--quiet",
    "--read-only",
    "--read-only-tmpfs",
    "--replace",
    "--rm",
    "--rmi",
    "--rootfs",
    "--sig-proxy",
    "--tls-verify",
    "--tty",
    "--unsetenv-all",
    "--use-api-socket",
    NULL,
};

/* Before the verb, these show another command, or an engine that is elsewhere. */
static char *const others[] = { "compose", "exec", "machine",    "pod",      "-H*",
                                "--host*", "-c",   "--context*", "--remote", NULL };

static const char *word_next(const char *word)
{
    return word + strlen(word) + 1;
}

/* Returns whether the option's value is the next word. */
static bool option_take(const char *word, bool is_run, ContainerClient *client)
{
    const char *name = startswith(word, "--name=");
    if (name)
        string_copy(client->name, sizeof(client->name), name);

    size_t n_letters = word[1] == '-' ? 0 : strspn(word + 1, is_run ? "ditPq" : "ai");
    if (is_run &&
        (streq(word, "--detach") || streq(word, "--detach=true") || memchr(word + 1, 'd', n_letters)))
        client->attached = false;
    if (!is_run && (streq(word, "--attach") || streq(word, "--interactive") || n_letters > 0))
        client->attached = true;

    if (word[1] != '-')
        return strlen(word + 1 + n_letters) == 1;
    return !strchr(word, '=') && (!strv_contains(flags, word) || (is_run && streq(word, "--attach")));
}

bool container_client_parse(const char *arguments, size_t length, ContainerClient *ret)
{
    const char *end = arguments + length, *word = word_next(arguments);
    for (; word < end && !streq(word, "run") && !streq(word, "start"); word = word_next(word))
        if (strv_match(others, word))
            return false;
    if (word >= end)
        return false;

    bool is_run = streq(word, "run");
    *ret = (ContainerClient){ .attached = is_run };
    for (word = word_next(word); word < end && *word == '-'; word = word_next(word)) {
        if (!option_take(word, is_run, ret) || word_next(word) >= end)
            continue;
        if (streq(word, "--name"))
            string_copy(ret->name, sizeof(ret->name), word_next(word));
        word = word_next(word);
    }
    if (!is_run && word < end)
        string_copy(ret->name, sizeof(ret->name), word);
    return true;
}

bool container_client_names(const ContainerClient *client, const ContainerState *container)
{
    return streq(client->name, container->name) ||
           (strlen(client->name) >= SHORT_ID_LENGTH && startswith(container->id, client->name));
}
