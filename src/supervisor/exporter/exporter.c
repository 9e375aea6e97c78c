#include "supervisor/exporter/exporter.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/worker.h"
#include "supervisor/environment.h"
#include "supervisor/exporter/confine.h"
#include "supervisor/exporter/shipping.h"

/* --otlp may hold a secret, and arguments are open to every user. */
#define URL_VARIABLE "WEIR_OTLP"
#define RESTART_PAUSE (5 * SECOND)
#define REPORT_TIME (SHIPPING_GRACE + SECOND)

/* A shorter word in a header is more likely to name a team than to be a key. */
enum { SHORTEST_KEY = 20 };

struct Exporter {
    ExportSettings settings;
    Environment environment;
    void (*say)(const char *message);
    pid_t pid;
    int link; /* its standard input, whose end tells it to finish */
};

/* The exporter's side */

static void say_to_parent(const char *message)
{
    AUTO_FREE char *line = string_format("%s\n", message);
    send(STDIN_FILENO, line, strlen(line), MSG_DONTWAIT);
}

static void say_aloud(const char *message)
{
    dprintf(STDERR_FILENO, "weir: %s\n", message);
}

static void keep_up_with_files(void)
{
    if (exporter_files_have_changed())
        worker_renew();
}

/* What it cannot send, or cannot begin, is no reason to start again. */
static bool work(const void *given)
{
    const ShippingSpec *spec = given;
    Error error;
    if (exporter_confine_worker(spec->state, spec->settings, &error))
        shipping_run(spec);
    else
        spec->say(error.message);
    return true;
}

/* Beside a command, whose terminal it must not write on, it leaves its messages with the parent. */
void exporter_main(char **argv)
{
    const char *sandbox = argv[1] ? argv[2] : NULL;
    ExportSettings settings = {0};
    ShippingSpec spec = {
        .state = argv[1],
        .settings = &settings,
        .sandbox = sandbox,
        .stop = STDIN_FILENO,
        .tells_outages = !sandbox,
        .say = sandbox ? say_to_parent : say_aloud,
        .before_sending = keep_up_with_files,
    };
    descriptors_raise_limit();
    prctl(PR_SET_NAME, EXPORTER_NAME);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, SIG_IGN); /* a service manager signals all at once, and there is more to send */
    Error error = {"the exporter was given no state folder"};
    if (!spec.state || !export_settings_read(getenv(URL_VARIABLE), &settings, &error) ||
        !exporter_confine_keeper(spec.state, &error)) {
        spec.say(error.message);
        _exit(EXIT_FAILURE);
    }
    for (bool is_last = false; !worker_run(work, &spec) && !is_last;) {
        spec.say("the exporter failed, and starts again from what it had sent");
        is_last = poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1,
                       RESTART_PAUSE / MILLISECOND) != 0;
    }
    _exit(EXIT_SUCCESS);
}

/* The supervisor's side */

static void pass_path(Environment *environment, const Destination *destination, const char *suffix,
                      const char *path)
{
    AUTO_FREE char *name =
        string_format("OTEL_EXPORTER_OTLP_%s_%s",
                      destination->signal == SIGNAL_TRACES ? "TRACES" : "LOGS", suffix);
    if (path)
        environment_set(environment, name, path);
}

/* The exporter gets no variable but its own, and so none of the policy's secrets. */
static void take_environment(Exporter *exporter, const char *url)
{
    Environment *environment = &exporter->environment;
    for (char **variable = environ; *variable; variable++)
        if (view_starts_with(view_of(*variable), VIEW("OTEL_")) ||
            view_starts_with(view_of(*variable), VIEW("SSL_CERT_FILE=")))
            environment_set_all(environment, (const char *const[]){*variable, NULL});
    if (url)
        environment_set(environment, URL_VARIABLE, url);
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        const Destination *destination = &exporter->settings.destinations[signal];
        pass_path(environment, destination, "CERTIFICATE", destination->roots);
        pass_path(environment, destination, "CLIENT_CERTIFICATE", destination->certificate);
        pass_path(environment, destination, "CLIENT_KEY", destination->key);
    }
    unsetenv("OTEL_EXPORTER_OTLP_HEADERS");
    unsetenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS");
    unsetenv("OTEL_EXPORTER_OTLP_LOGS_HEADERS");
}

bool exporter_new(const char *url, void (*say)(const char *message), Exporter **exporter,
                  Error *error)
{
    AUTO_EXPORT_SETTINGS ExportSettings settings = {0};
    if (!export_settings_read(url, &settings, error)) {
        if (url)
            return false;
        fail_while(error, "nothing is exported");
        say(error->message);
    } else if (!export_settings_are_empty(&settings)) {
        *exporter = NEW(Exporter);
        **exporter = (Exporter){settings, .say = say, .link = -1};
        settings = (ExportSettings){0};
        take_environment(*exporter, url);
    }
    return true;
}

void exporter_free(Exporter *exporter)
{
    if (!exporter)
        return;
    fd_close(&exporter->link);
    export_settings_free(&exporter->settings);
    environment_free(&exporter->environment);
    free(exporter);
}

bool exporter_check_words(const Exporter *exporter, const char *const *words, const char *where,
                          Error *error)
{
    for (; exporter && *words; words++)
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
            if (destination_shows_in(&exporter->settings.destinations[signal], view_of(*words),
                                     SHORTEST_KEY))
                return fail(error, "%s holds a header for the collector, which stays outside",
                            where);
    return true;
}

/* Its own session keeps the terminal's signals away. */
static _Noreturn void become_exporter(const Exporter *exporter, int link, const char *const *argv)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (setsid() >= 0 && dup2(link, STDIN_FILENO) >= 0 && dup2(link, STDOUT_FILENO) >= 0 &&
        close_range(STDERR_FILENO + 1, ~0U, 0) == 0)
        execve("/proc/self/exe", (char **)argv, (char **)environment_list(&exporter->environment));
    dprintf(link, "cannot execute the exporter: %m\n");
    _exit(EXIT_FAILURE);
}

bool exporter_enter(const Exporter *exporter, const char *state, const char *sandbox, Error *error)
{
    return !exporter || shipping_enter(&exporter->settings, state, sandbox, false, error);
}

bool exporter_start(Exporter *exporter, const char *state, const char *sandbox, Error *error)
{
    if (!exporter)
        return true;
    if (sandbox && !exporter_enter(exporter, state, sandbox, error))
        return false;
    AUTO_CLOSE int theirs = -1;
    if (!socket_pair(&exporter->link, &theirs, error))
        return false;
    exporter->pid = fork();
    if (exporter->pid == 0)
        become_exporter(exporter, theirs,
                        (const char *const[]){EXPORTER_NAME, state, sandbox, NULL});
    return exporter->pid > 0 || fail_errno(error, "cannot start the exporter");
}

/* False if it is still there after its time. */
static bool read_report(int link, Buffer *report)
{
    Microseconds deadline = clock_steady() + REPORT_TIME;
    for (Microseconds left; (left = deadline - clock_steady()) > 0;) {
        if (poll(&(struct pollfd){link, .events = POLLIN}, 1, (int)(left / MILLISECOND) + 1) <= 0)
            continue;
        ssize_t count = read(link, buffer_reserve(report, 4 * KIB), 4 * KIB);
        if (count <= 0)
            return true;
        buffer_commit(report, (size_t)count);
    }
    return false;
}

void exporter_finish(Exporter *exporter)
{
    if (!exporter || exporter->pid <= 0)
        return;
    AUTO_BUFFER Buffer report = {0};
    shutdown(exporter->link, SHUT_WR);
    bool has_ended = read_report(exporter->link, &report);
    int status = 0;
    if (waitpid(exporter->pid, &status, has_ended ? 0 : WNOHANG) == 0) {
        kill(exporter->pid, SIGKILL);
        waitpid(exporter->pid, &status, 0);
    }
    exporter->pid = 0;
    for (View rest = buffer_view(&report), line; view_next(&rest, '\n', &line);) {
        AUTO_FREE char *message = string_copy(line);
        exporter->say(message);
    }
    if (status != 0)
        exporter->say(
            "the exporter did not finish; `weir log export --otlp URL` sends what is left");
}
