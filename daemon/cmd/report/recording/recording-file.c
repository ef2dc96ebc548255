#include "cmd/report/recording/recording-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cmd/report/recording/recording-read.h"
#include "linux/file.h"
#include "linux/log.h"

static int reader_drain(RecordingReader *reader, int fd)
{
    char buffer[KIB(64)];

    for (;;) {
        ssize_t n = read(fd, buffer, sizeof(buffer));
        if (n == 0)
            return recording_reader_finish(reader);
        if (n < 0 && errno != EINTR)
            return -errno;

        int r = n > 0 ? recording_reader_feed(reader, buffer, (size_t)n) : 0;
        if (r < 0)
            return r;
    }
}

int recording_load(const char *path, Profile **ret)
{
    bool is_stdin = streq(path, "-");
    const char *name = is_stdin ? "standard input" : path;

    _cleanup_close_ int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return log_errno(-errno, "cannot open %s", name);

    _cleanup_(profile_freep) Profile *profile = profile_new();
    _cleanup_(recording_reader_done) RecordingReader reader = { .profile = profile };
    int r = profile ? reader_drain(&reader, fd) : -ENOMEM;
    if (r < 0 && *reader.error) {
        log_error("%s:%" PRIu64 ": %s", name, reader.n_lines + 1, reader.error);
        return r;
    }
    if (r < 0)
        return log_errno(r, "cannot read %s", name);

    *ret = TAKE_PTR(profile);
    return 0;
}
