/* `weir sandbox create` and `set-policy`: the two that carry a policy and its secrets. */
#include "cli/sandbox/create.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/sandbox/print.h"
#include "cli/sandbox/request.h"
#include "cli/sandbox/subcommands.h"
#include "supervisor/api/socket.h"

#define POLICY_LIMIT (16 * MIB)

/* Links stay as they are, since the service refuses those that a guest may have made. */
static char *absolute(Request *request, const char *path)
{
    if (!path)
        return NULL;
    if (path[0] == '/' || path[0] == ':') /* the second is a share without its folder */
        return string_copy(view_of(path));
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (current)
        return path_from(current, path);
    Error fault;
    fail_errno(&fault, "cannot find the current folder");
    request_reject(request, &fault);
    return string_copy(view_of(path));
}

static void request_path(Request *request, const char *name, const char *path)
{
    AUTO_FREE char *whole = absolute(request, path);
    request_text(request, name, whole);
}

static void request_mounts(Request *request)
{
    char **mounts = NULL;
    size_t count = 0;
    for (const char *const *given = argument_list(request->arguments, "mount"); *given; given++)
        *APPEND(mounts, count) = absolute(request, *given);
    *APPEND(mounts, count) = NULL;
    request_list(request, "mounts", (const char *const *)mounts);
    while (count > 0)
        free(mounts[--count]);
    free(mounts);
}

/* A pipe, or a name for one of this process's descriptors. */
static bool is_ours_alone(const char *path)
{
    struct stat status;
    return view_starts_with(view_of(path), VIEW("/dev/fd/")) || strcmp(path, "/dev/stdin") == 0 ||
           (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* The policy's sources are read with this process's variables, as they are for `weir run`. */
static void request_policy(Request *request, const char *path)
{
    AUTO_BUFFER Buffer text = {0};
    Error fault;
    if (!path || !is_ours_alone(path))
        request_path(request, "policy_file", path);
    else if (file_read(path, POLICY_LIMIT, &text, &fault))
        json_string(json_key(&request->json, "policy"), buffer_view(&text));
    else
        request_reject(request, &fault);

    json_begin_object(json_key(&request->json, "host_env"));
    for (char **variable = environ; *variable; variable++) {
        View name, value;
        if (view_cut(view_of(*variable), '=', &name, &value) && name.length > 0 &&
            text_is_utf8(view_of(*variable)))
            json_string(json_key_view(&request->json, name), value);
    }
    json_end_object(&request->json);
}

static void request_sandbox(Request *request)
{
    static const char *const TEXTS[] = {"isolation", "vmm",  "cwd",       "timeout", "lifetime",
                                        "memory",    "cpus", "processes", "disk",    "snapshot"};
    static const char *const PATHS[] = {"image", "workspace", "pcap"};
    const Arguments *arguments = request->arguments;
    for (size_t i = 0; i < COUNT(TEXTS); i++)
        request_text(request, TEXTS[i], argument(arguments, TEXTS[i]));
    for (size_t i = 0; i < COUNT(PATHS); i++)
        request_path(request, PATHS[i], argument(arguments, PATHS[i]));
    request_text(request, "idle_timeout", argument(arguments, "idle-timeout"));
    request_list(request, "hide", argument_list(arguments, "hide"));
    request_mounts(request);
    request_labels(request);
    request_policy(request, argument(arguments, "policy"));

    Environment variables = {0};
    Error fault;
    if (!read_variables(arguments, &variables, &fault))
        request_reject(request, &fault);
    request_map(request, "env", environment_list(&variables));
    environment_free(&variables);
}

/* The service would unpack it too, but has nowhere to show how far it is. */
static bool unpack_image(const Arguments *arguments, const char *service)
{
    Error error;
    AUTO_CLOSE int greeting = service_connect(service, &error);
    if (greeting < 0) {
        say(error.message);
        return false;
    }
    fd_close(&greeting);
    Progress progress = {0};
    Image *image = image_open(argument_state(arguments), argument(arguments, "image"),
                              progress_begin(&progress), &error);
    progress_end(&progress);
    if (!image) {
        fail_while(&error, "--image");
        say(error.message);
        return false;
    }
    image_free(image);
    return true;
}

bool create_sandbox(const Arguments *arguments, const char *service, Client *answer)
{
    AUTO_REQUEST Request request;
    request_begin(&request, arguments);
    request.service = service;
    request_sandbox(&request);
    if (argument(arguments, "image") && !request.is_faulty && !unpack_image(arguments, service))
        return false;
    return request_send(&request, answer, "POST", "/v1/sandboxes");
}

static int create(const Arguments *arguments)
{
    AUTO_CLIENT Client answer = {0};
    return create_sandbox(arguments, argument_state(arguments), &answer)
               ? print_member(&answer, "id")
               : EXIT_NO;
}

static int set_policy(const Arguments *arguments)
{
    AUTO_REQUEST Request request;
    request_begin(&request, arguments);
    request_policy(&request, argument_operands(arguments)[1]);
    AUTO_FREE char *path = operand_path(arguments, "/policy");
    AUTO_CLIENT Client client = {0};
    if (!request_send(&request, &client, "PUT", path))
        return EXIT_NO;
    say_warnings(&client);
    return EXIT_YES;
}

static const Option OPTIONS[] = {
    CREATE_OPTIONS,
    {0},
};

const Subcommand SANDBOX_CREATE = {
    .name = "create",
    .summary = "Starts a sandbox, and prints its id.",
    .options = OPTIONS,
    .example = "id=$(weir sandbox create --policy agent.yaml --workspace .:copy --lifetime 1h)",
    .run = create,
};

const Subcommand SANDBOX_SET_POLICY = {
    .name = "set-policy",
    .summary = "Replaces a sandbox's policy, for its open connections too.",
    .operands = "ID FILE",
    .least_operands = 2,
    .most_operands = 2,
    .example = "weir sandbox set-policy $id locked.yaml",
    .run = set_policy,
};
