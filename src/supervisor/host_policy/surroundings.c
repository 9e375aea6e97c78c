#include "supervisor/host_policy/surroundings.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "policy/policy.h"

enum { CLIENT_SECONDS = 20 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static bool read_file(const char *path, Buffer *out, Error *error)
{
    return file_read_regular(path, POLICY_SIZE_LIMIT, out, error);
}

static void find_files(const char *pattern, Buffer *out)
{
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            buffer_format(out, "%s\n", found.gl_pathv[i]);
    globfree(&found);
}

/* The caller's PATH and folder may lead into a workspace, where a guest has written. */
static _Noreturn void become_client(const char *const *argv, int output)
{
    char *home = string_copy(view_of(variable("HOME")));
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    alarm(CLIENT_SECONDS);
    if (dup2(null, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0 && chdir("/") == 0 && clearenv() == 0 &&
        setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1) == 0 &&
        (home[0] != '/' || setenv("HOME", home, 1) == 0))
        execvp(argv[0], (char *const *)argv);
    _exit(127);
}

static bool ask_client(const char *const *argv, Buffer *out)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        become_client(argv, ends[1]);
    close(ends[1]);
    ssize_t count;
    while (buffer_length(out) < 64 * KIB &&
           (count = TEMP_FAILURE_RETRY(read(ends[0], buffer_reserve(out, KIB), KIB))) > 0)
        buffer_commit(out, (size_t)count);
    close(ends[0]);
    int status;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

static void resolve_links(const char *path, Buffer *out)
{
    AUTO_FREE char *real = realpath(path, NULL); /* a pipe has none */
    buffer_add(out, view_of(real));
}

const Surroundings HOST_SURROUNDINGS = {
    .variable = variable,
    .read_file = read_file,
    .find_files = find_files,
    .ask_client = ask_client,
    .resolve_links = resolve_links,
};
