/*
 * What weir reads from its callers and its neighbours. The first byte picks one of READERS. Each
 * line to another process is a socket pair, whose far end has said all that it will.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/mcp/dialogue.h"
#include "cli/sandbox/print.h"
#include "policy/credentials/oauth.h"
#include "policy/words.h"
#include "supervisor/api/calls.h"
#include "supervisor/api/execution/command_request.h"
#include "supervisor/api/members.h"
#include "supervisor/api/routes.h"
#include "supervisor/api/socket.h"
#include "supervisor/api/tenant/life.h"
#include "supervisor/identity.h"
#include "supervisor/network/parent.h"
#include "supervisor/snapshots.h"
#include "support/fuzz.h"
#include "support/host.h"
#include "support/output.h"
#include "vmm/microvm/firecracker_api.h"
#include "vmm/microvm/qmp.h"

#define SECRET "Zq7-open-sesame-Zq7"
#define ID "0123456789ab"

static const char POLICY[] =
    "version: 1\n"
    "credentials:\n"
    "- {name: key, from: {env: API_SECRET}, env: KEY, header: 'Authorization: Bearer {}',\n"
    "   oauth2: {token_url: 'https://login.example/token', client_id: weir, scopes: [read]},\n"
    "   scope: [{host: api.example}]}\n";

static const Policy *the_policy(void)
{
    static const Policy *policy;
    AUTO_REMARKS Remarks remarks = {0};
    if (!policy && setenv("API_SECRET", SECRET, 1) == 0)
        policy = fuzz_load(view_of(POLICY), (View){0}, &remarks);
    REQUIRE(policy);
    return policy;
}

/* Returns the near end of a line, from which `said` can be read. */
static int open_line(View said, int *far)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    REQUIRE(fd_write_all(pair[1], view_first(said, 64 * KIB)));
    *far = pair[1];
    return pair[0];
}

static void hear(int far, Buffer *out)
{
    ssize_t count;
    while ((count = read(far, buffer_reserve(out, 4 * KIB), 4 * KIB)) > 0)
        buffer_commit(out, (size_t)count);
}

/* The API */

static bool read_command(const JsonValue *body, Error *error)
{
    Tenant tenant = {.policy = the_policy(), .limits.timeout = HOUR, .folder = "/workspace"};
    __attribute__((cleanup(command_request_free))) CommandRequest request = {0};
    if (!command_request_read(&tenant, body, &request, error))
        return false;
    const CommandSpec *command = &request.spec.command;
    REQUIRE(command->timeout > 0 && command->timeout <= HOUR && command->folder[0] == '/');
    for (const char *const *word = command->argv; *word; word++)
        REQUIRE(!strstr(*word, SECRET));
    for (const char *const *word = command->environment; word && *word; word++)
        REQUIRE(!strstr(*word, SECRET) && !view_starts_with(view_of(*word), VIEW("KEY=")));
    return true;
}

/* Those of a create's members that name no path of the host. */
static bool read_options(const JsonValue *body, Error *error)
{
    __attribute__((cleanup(arena_free))) Arena arena = {0};
    __attribute__((cleanup(options_free))) Options options = {0};
    GivenOptions given = {.dashes = "", .state = "/state"};
    if (!member_map(body, "env", &arena, &given.env, error) ||
        !member_labels(body, &arena, &given.labels, error) ||
        !member_list(body, "hide", &arena, &given.hide, error) ||
        !member_text(body, "lifetime", &arena, &given.lifetime, error) ||
        !member_amount(body, "memory", &arena, &given.memory, error) ||
        !member_amount(body, "cpus", &arena, &given.cpus, error) ||
        !member_amount(body, "processes", &arena, &given.processes, error) ||
        !options_read(&given, the_policy(), &options, error))
        return false;
    const Limits *limits = &options.sandbox.limits, *most = policy_limits(the_policy());
    REQUIRE(limits->lifetime > 0 && limits->lifetime <= most->lifetime);
    REQUIRE(limits->memory > 0 && limits->memory <= most->memory);
    REQUIRE(limits->processes > 0 && limits->processes <= most->processes);
    return true;
}

static void answer_path(void *call)
{
    AUTO_BUFFER Buffer text = {0};
    json_add_quoted(&text, view_of(call_query(call, "path")));
    call_answer(call, 200, buffer_view(&text));
}

static void drop_call(void *call)
{
    call_end(call, false);
}

/* In the place of each route's own work, which needs a sandbox. */
static void serve(UNUSED void *context, Call *call)
{
    static const CallHandler UPLOAD = {.on_body_end = answer_path, .on_gone = drop_call};
    const JsonValue *body = call_json(call);
    Error error;
    if (!body)
        call_attend(call, &UPLOAD, call);
    else if (signal_request_read(body, &(int){0}, &(bool){0}, &error) &&
             size_request_read(body, &(struct winsize){0}, &error) &&
             (json_member(body, "argv") ? read_command : read_options)(body, &error))
        call_answer(call, 204, (View){0});
    else
        call_refuse(call, 400, "invalid", &error);
}

static void on_call(void *routes, Call *call)
{
    call_route(call, routes, NULL);
}

static Route *all_routes(void)
{
    const Route *const tables[] = {CREATE_ROUTES, TENANT_ROUTES, STORE_ROUTES};
    Route *routes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const Route *route = tables[i]; route->method; route++)
            *APPEND(routes, count) = (Route){route->method, route->path, route->members, serve};
    *APPEND(routes, count) = (Route){0};
    return routes;
}

static void check_answer(View answer)
{
    View going_on = VIEW("HTTP/1.1 100 Continue\r\n\r\n");
    answer = view_after(answer, view_starts_with(answer, going_on) ? going_on.length : 0);
    REQUIRE(answer.length == 0 || view_starts_with(answer, VIEW("HTTP/1.1 ")));
    for (View line; view_next(&answer, '\n', &line) && line.length > 1;)
        require_printable(view_first(line, line.length - 1));
    if (answer.length > 0)
        require_json(answer);
}

/* A head, and perhaps a section with a body, whose length is then added to the head. */
static void fuzz_call(View input)
{
    AUTO_BUFFER Buffer request = {0}, answer = {0};
    buffer_add(&request, fuzz_section(&input));
    if (input.length > 0)
        buffer_format(&request, "\r\nContent-Length: %zu\r\n\r\n", input.length);
    buffer_add(&request, input);
    AUTO_CLOSE int caller = -1;
    AUTO_FREE Route *routes = all_routes();
    struct event_base *base = allocated(event_base_new());
    Calls *calls = calls_new(base, on_call, routes);
    calls_take(calls, open_line(buffer_view(&request), &caller), (View){0});
    event_base_loop(base, EVLOOP_NONBLOCK);
    shutdown(caller, SHUT_WR);
    event_base_loop(base, EVLOOP_NONBLOCK);
    calls_finish(calls);
    event_base_free(base);
    hear(caller, &answer);
    check_answer(buffer_view(&answer));
}

/* MCP */

static struct {
    View answer; /* to every call */
    int lines[256];
    size_t count;
} service;

__typeof__(service_connect) __wrap_service_connect;
__typeof__(say_warnings) __wrap_say_warnings;

int __wrap_service_connect(UNUSED const char *state, Error *error)
{
    if (service.count == COUNT(service.lines)) {
        fail(error, "the service is busy");
        return -1;
    }
    int *far = &service.lines[service.count++], near = open_line(service.answer, far);
    shutdown(*far, SHUT_WR);
    return near;
}

void __wrap_say_warnings(UNUSED const Client *client)
{
}

/* No argument of a tool may lead to the policy, or to another sandbox. */
static void check_tool_request(View request)
{
    View method, target, rest;
    view_cut(request, ' ', &method, &request);
    view_cut(request, ' ', &target, &request);
    view_cut(target, '?', &target, &rest);
    REQUIRE(view_starts_with(request, VIEW("HTTP/1.1\r\n")) && !view_contains(rest, VIEW("&")));
    REQUIRE(view_starts_with(target, VIEW("/v1/sandboxes/" ID "/")));
    REQUIRE(
        is_one_of(view_after(target, strlen("/v1/sandboxes/" ID)), "/commands /files /refusals"));
}

static bool take_lines(void *dialogue, View piece)
{
    dialogue_take(dialogue, piece);
    return true;
}

/* The size of pieces, a client's lines, and a section with the service's answer. */
static void fuzz_mcp(View input)
{
    Dialogue dialogue = {.target = &(Target){"/state", ID, NULL}};
    size_t size = fuzz_choose(&input, 256);
    View lines = fuzz_section(&input);
    service.answer = input;
    fuzz_in_pieces(lines, size, take_lines, &dialogue);
    dialogue_report_progress(&dialogue);
    for (size_t i = 0; i < MOST_PENDING; i++)
        while (dialogue.pending[i] && client_flush(&dialogue.pending[i]->use.client))
            dialogue_advance(&dialogue, i);
    dialogue_end(&dialogue);
    for (View rest = buffer_view(&dialogue.out), line; view_next(&rest, '\n', &line);)
        require_json(line);
    buffer_free(&dialogue.out);
    while (service.count > 0) {
        AUTO_CLOSE int far = service.lines[--service.count];
        AUTO_BUFFER Buffer request = {0};
        hear(far, &request);
        if (buffer_length(&request) > 0)
            check_tool_request(buffer_view(&request));
    }
}

/* The rest */

static void fuzz_traceparent(View input)
{
    TraceParent parent, again;
    TraceId id;
    bool has_id = trace_id_parse(input, &id);
    if (!traceparent_parse(input, &parent))
        return;
    AUTO_FREE char *text = traceparent_format(&parent);
    REQUIRE(traceparent_parse(view_of(text), &again) && strcmp(again.span, parent.span) == 0);
    REQUIRE(has_id && strcmp(id.text, again.trace.text) == 0);
}

/* A byte for the status, and a body. The guest may see either outcome. */
static void fuzz_token(View input)
{
    static const int STATUSES[] = {200, 302, 400};
    int status = STATUSES[fuzz_choose(&input, COUNT(STATUSES))];
    const OAuthForm *form = &policy_credentials(the_policy(), &(size_t){0})->oauth2;
    Grant grant = {0};
    Error error;
    bool is_granted = oauth_read_grant(form, VIEW(SECRET), status, input, &grant, &error);
    View outcome = is_granted ? buffer_view(&grant.token) : view_of(error.message);
    REQUIRE(!is_granted || (status == 200 && grant.lifetime > 0));
    REQUIRE(!view_contains(outcome, VIEW(SECRET)) && !view_contains(outcome, VIEW("\n")));
    require_printable(outcome);
    buffer_wipe(&grant.token);
}

/* All that follows the parent's head is the origin's, and must still be there. */
static void on_tunnel(void *context, int fd, const char *problem)
{
    const View *reply = context;
    AUTO_CLOSE int tunnel = fd;
    AUTO_BUFFER Buffer rest = {0};
    require_printable(view_of(problem));
    if (tunnel < 0)
        return;
    hear(tunnel, &rest);
    const char *gap = memmem(reply->data, reply->length, "\r\n\r\n", 4);
    REQUIRE(gap && reply->data[strlen("HTTP/1.1 ")] == '2');
    REQUIRE(view_equals(buffer_view(&rest), view_after(*reply, (size_t)(gap + 4 - reply->data))));
}

static void fuzz_parent_proxy(View input)
{
    Host host;
    REQUIRE(host_parse(VIEW("api.example"), &host));
    AUTO_CLOSE int parent = -1;
    struct event_base *base = allocated(event_base_new());
    View reply = view_first(input, 64 * KIB);
    ParentTunnel *tunnel = parent_tunnel_start(base, open_line(reply, &parent), &host, 443,
                                               VIEW("weir:" SECRET), on_tunnel, &reply);
    for (size_t turn = 0; turn < 2 + reply.length / KIB && turn < 16; turn++)
        event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    parent_tunnel_free(tunnel);
    event_base_free(base);
}

/* A guest may have taken its VMM over. */
static void fuzz_vmm(View input)
{
    FirecrackerAnswer answer = firecracker_read_answer(input);
    REQUIRE(answer.length <= input.length && answer.body.length <= answer.length);
    AUTO_CLOSE int qemu = -1;
    Control control = {.socket = open_line(input, &qemu), .porter = -1};
    shutdown(qemu, SHUT_WR);
    Error error;
    if (!qmp_pause(&control, &error) || !qmp_load(&control, &error))
        require_printable(view_of(error.message));
    control_close(&control);
}

static void fuzz_snapshot(View input)
{
    static char *state, *path;
    Error error;
    if (!state) {
        REQUIRE(mkdtemp(state = string_format("%s/api-XXXXXX", getenv("TMPDIR") ?: "/tmp")));
        AUTO_FREE char *folder = string_format("%s/snapshots/" ID, state);
        REQUIRE(folder_make(folder, 0700, &error));
        path = string_format("%s/snapshot.json", folder);
    }
    REQUIRE(file_write(path, input, 0600, &error));
    AUTO_BUFFER Buffer list = {0};
    Json json = json_onto(&list);
    REQUIRE(snapshots_describe(state, &json, &error));
    require_json(buffer_view(&list));
    Snapshot *snapshot = snapshot_open(state, ID, &error);
    Identity identity = {0};
    if (snapshot && identity_read(&identity, snapshot->identity, &error))
        REQUIRE(identity.began > 0);
    identity_free(&identity);
    snapshot_close(snapshot);
}

void fuzz(View input)
{
    static void (*const READERS[])(View) = {
        fuzz_call,         fuzz_mcp, fuzz_traceparent, fuzz_token,
        fuzz_parent_proxy, fuzz_vmm, fuzz_snapshot,
    };
    size_t choice = fuzz_choose(&input, COUNT(READERS));
    READERS[choice](input);
}
