#include "policy/notify-advice.h"

#include <limits.h>
#include <unistd.h>

#include "base/strv.h"
#include "base/text.h"
#include "linux/init.h"

/* A service's PATH, which is not that of whoever runs `check`. */
static bool program_is_found(const char *program)
{
    static const char *const directories[] = { "/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                               "/usr/bin",        "/sbin",          "/bin" };
    if (strchr(program, '/'))
        return access(program, F_OK) == 0 || errno != ENOENT;

    ARRAY_FOREACH(directory, directories, ELEMENTSOF(directories)) {
        Text path = TEXT_FIXED(PATH_MAX);
        text_addf(&path, "%s/%s", *directory, program);
        if (access(path.data, F_OK) == 0)
            return true;
    }
    return false;
}

/* The mail program may also stand in a shell's command line. */
static bool command_sends_mail(char *const *command)
{
    static char *const patterns[] = { "*[ /|;]mail *",     "*[ /|;]mailx *", "*[ /|;]s-nail *",
                                      "*[ /|;]sendmail *", "*[ /|;]mutt *",  NULL };
    STRV_FOREACH(word, command) {
        _cleanup_(text_done) Text padded = { 0 };
        text_addf(&padded, " %s ", *word);
        if (!strstr(*word, "://") && strv_match(patterns, text_string(&padded)))
            return true;
    }
    return false;
}

const char *notify_command_doubt(const HostConfig *config, const char **ret_fix)
{
    char *const *command = config->notify.command;
    if (command && !program_is_found(command[0])) {
        *ret_fix = "install it, or give its full path";
        return "the program of notify.command is not found";
    }
    if (command && init_is_systemd() && !streq(basename(command[0]), "systemd-run") &&
        command_sends_mail(command)) {
        *ret_fix = "start the command with: " OUTSIDE_SANDBOX;
        return "notify.command sends mail, and a local mail server may need privileges that memgov.service's "
               "sandbox withholds";
    }
    return NULL;
}
