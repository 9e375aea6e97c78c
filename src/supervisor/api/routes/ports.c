#include "supervisor/api/routes/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arrivals.h"
#include "base/file.h"
#include "base/memory.h"
#include "supervisor/api/members.h"
#include "supervisor/api/routes/visit.h"

enum { MOST_PORTS = 64, MOST_VISITS = 128 }; /* of a sandbox */

const char *const PORT_MEMBERS[] = {"port", "host_port", NULL};

typedef struct {
    Door door;
    int listener;
    struct event *arrival;
} Port;

struct Ports {
    Port *all[MOST_PORTS];
    size_t count;
};

static size_t port_count(const Tenant *tenant)
{
    return tenant->ports ? tenant->ports->count : 0;
}

/* The count if there is none. */
static size_t find_port(const Tenant *tenant, uint64_t number)
{
    size_t index = 0;
    while (index < port_count(tenant) && tenant->ports->all[index]->door.port != number)
        index++;
    return index;
}

static bool record_action(const Door *door, const char *action)
{
    AUTO_BUFFER Buffer batch = {0};
    Record record = door_record(door, action, &batch);
    record_end(&record);
    return sandbox_record(door->tenant->sandbox, buffer_view(&batch));
}

static void on_arrival(UNUSED int fd, UNUSED short what, void *context)
{
    Port *port = context;
    const struct Ports *ports = port->door.tenant->ports;
    size_t visits = 0;
    for (size_t i = 0; i < ports->count; i++)
        visits += ports->all[i]->door.visit_count;
    int visitor = arrivals_accept(port->arrival, port->listener);
    if (visitor >= 0)
        visit_start(&port->door, visitor, visits < MOST_VISITS);
}

static void close_port(struct Ports *ports, size_t index)
{
    Port *port = ports->all[index];
    event_free(port->arrival);
    close(port->listener);
    door_end_visits(&port->door);
    record_action(&port->door, "close");
    free(port);
    ports->count--;
    memmove(&ports->all[index], &ports->all[index + 1], (ports->count - index) * sizeof(Port *));
}

static void close_all_ports(Tenant *tenant)
{
    while (port_count(tenant) > 0)
        close_port(tenant->ports, 0);
    free(tenant->ports);
    tenant->ports = NULL;
}

/* For a `*host_port` of 0 the kernel chooses. Sets errno. */
static int listen_on_loopback(uint16_t *host_port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*host_port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return -1;
    *host_port = ntohs(address.sin_port);
    return fd_take(&listener);
}

static void refuse_to_listen(Call *call, uint16_t host_port)
{
    Error error;
    fail_errno(&error, "host_port: cannot listen on 127.0.0.1:%u", host_port);
    if (errno == EADDRINUSE)
        call_refuse(call, 409, "in_use", &error);
    else if (errno == EACCES)
        call_refuse(call, 403, "forbidden", &error);
    else
        call_refuse(call, 422, "unavailable", &error);
}

static void describe(const Door *door, Json *json)
{
    AUTO_FREE char *address = string_format("127.0.0.1:%u", door->host_port);
    json_begin_object(json);
    json_number(json_key(json, "port"), door->port);
    json_number(json_key(json, "host_port"), door->host_port);
    json_string(json_key(json, "address"), view_of(address));
    json_end_object(json);
}

static void answer_with(const Door *door, Call *call)
{
    AUTO_BUFFER Buffer body = {0};
    Json json = json_onto(&body);
    describe(door, &json);
    call_answer(call, 201, buffer_view(&body));
}

static void open_port(Call *call, Door door)
{
    Tenant *tenant = door.tenant;
    AUTO_CLOSE int listener = listen_on_loopback(&door.host_port);
    if (listener < 0) {
        refuse_to_listen(call, door.host_port);
        return;
    }
    if (!record_action(&door, "open")) {
        call_refuse(call, 500, "failed", &(Error){"the port could not be recorded"});
        return;
    }
    if (!tenant->ports) {
        tenant->ports = NEW(struct Ports);
        tenant_at_end(tenant, close_all_ports);
    }
    Port *port = tenant->ports->all[tenant->ports->count++] = NEW(Port);
    port->door = door;
    port->listener = fd_take(&listener);
    port->arrival = allocated(event_new(tenant->base, port->listener, EV_READ, on_arrival, port));
    event_add(port->arrival, NULL);
    tenant_changed(tenant);
    answer_with(&port->door, call);
}

static bool read_port(const JsonValue *body, const char *name, uint16_t *port, Error *error)
{
    uint64_t number = json_member_number(body, name);
    *port = (uint16_t)number;
    return (number > 0 && number <= UINT16_MAX) ||
           fail(error, "%s: give a number from 1 to %d", name, UINT16_MAX);
}

void serve_open_port(void *context, Call *call)
{
    Tenant *tenant = context;
    const JsonValue *body = call_json(call);
    Door door = {.tenant = tenant};
    Error error;
    if (!read_port(body, "port", &door.port, &error) ||
        (member_of(body, "host_port") && !read_port(body, "host_port", &door.host_port, &error))) {
        call_refuse(call, 400, "invalid", &error);
        return;
    }
    size_t index = find_port(tenant, door.port);
    const Door *known = index < port_count(tenant) ? &tenant->ports->all[index]->door : NULL;
    if (known && (!door.host_port || door.host_port == known->host_port)) {
        answer_with(known, call);
    } else if (known) {
        fail(&error, "port: %u is exposed at 127.0.0.1:%u; close it first", door.port,
             known->host_port);
        call_refuse(call, 409, "in_use", &error);
    } else if (index == MOST_PORTS) {
        fail(&error, "a sandbox can expose %d ports; close one first", MOST_PORTS);
        call_refuse(call, 429, "too_many", &error);
    } else {
        open_port(call, door);
    }
}

void ports_describe(const Tenant *tenant, Json *json)
{
    json_begin_array(json);
    for (size_t i = 0; i < port_count(tenant); i++)
        describe(&tenant->ports->all[i]->door, json);
    json_end_array(json);
}

void serve_list_ports(void *tenant, Call *call)
{
    AUTO_BUFFER Buffer body = {0};
    Json json = json_onto(&body);
    json_begin_object(&json);
    ports_describe(tenant, json_key(&json, "ports"));
    json_end_object(&json);
    call_answer(call, 200, buffer_view(&body));
}

void serve_close_port(void *context, Call *call)
{
    Tenant *tenant = context;
    uint64_t number;
    size_t index = find_port(tenant, view_to_number(call_parameter(call, 1), &number) ? number : 0);
    if (index == port_count(tenant)) {
        call_refuse(call, 404, "not_found", &(Error){"the sandbox exposes no such port"});
        return;
    }
    close_port(tenant->ports, index);
    tenant_changed(tenant);
    call_answer(call, 204, (View){0});
}
