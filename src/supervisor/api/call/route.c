/* What a call asks for: its route, its parameters and its JSON. */

#include "base/encoding.h"
#include "base/memory.h"
#include "base/units.h"
#include "supervisor/api/call/inner.h"

#define JSON_LIMIT (32 * MIB)

View call_path(const Call *call)
{
    View path, query;
    view_cut(head_view(&call->head, call->head.target), '?', &path, &query);
    return path;
}

View call_parameter(const Call *call, size_t index)
{
    return call->parameters[index];
}

const JsonValue *call_json(const Call *call)
{
    return call->json;
}

void call_wipe_json(Call *call)
{
    if (call->tree.texts.storage)
        explicit_bzero(call->tree.texts.storage, call->tree.texts.capacity);
}

static View query_of(const Call *call)
{
    View path, query;
    view_cut(head_view(&call->head, call->head.target), '?', &path, &query);
    return query;
}

/* As in a form, '+' is a space: that is how most languages' libraries write a query. */
static char *decode(View value)
{
    AUTO_FREE char *spaced = string_copy(value);
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    AUTO_BUFFER Buffer decoded = {0};
    percent_decode(&decoded, view_of(spaced));
    return string_copy(buffer_view(&decoded));
}

const char *call_query(Call *call, const char *name)
{
    for (View rest = query_of(call), pair, key, value; view_next(&rest, '&', &pair);) {
        view_cut(pair, '=', &key, &value);
        if (view_equals(key, view_of(name)))
            return *APPEND(call->query_values, call->query_count) = decode(value);
    }
    return NULL;
}

static bool match_path(Call *call, View wanted)
{
    View path = call_path(call), given, expected;
    if (view_ends_with(path, VIEW("/")))
        return false;
    for (size_t count = 0; view_next(&wanted, '/', &expected);) {
        if (!view_next(&path, '/', &given))
            return false;
        if (view_equals(expected, VIEW("{}")) && given.length > 0 && count < CALL_PARAMETER_LIMIT)
            call->parameters[count++] = given;
        else if (!view_equals(expected, given))
            return false;
    }
    return path.length == 0;
}

static bool check_member(const JsonValue *body, const JsonValue *member, const char *const *known,
                         Error *error)
{
    AUTO_BUFFER Buffer names = {0};
    for (; *known; known++) {
        if (view_equals(member->key, view_of(*known)))
            return json_member(body, *known) == member || fail(error, "%s is given twice", *known);
        buffer_format(&names, "%s%s", buffer_length(&names) ? ", " : "", *known);
    }
    return fail(error, "unknown member \"%.*s\"; this call takes %s",
                VIEW_ARGS(view_first(member->key, 100)),
                buffer_length(&names) ? buffer_string(&names) : "none");
}

static bool read_json(Call *call, const Route *route, Error *error)
{
    View text = buffer_length(&call->body) > 0 ? buffer_view(&call->body) : VIEW("{}");
    call->json = json_read(&call->tree, text, error);
    buffer_wipe(&call->body);
    if (!call->json)
        return fail_while(error, "the body is not JSON");
    if (call->json->kind != JSON_OBJECT)
        return fail(error, "the body must be a JSON object");
    for (const JsonValue *member = NULL; (member = json_next(call->json, member));)
        if (!check_member(call->json, member, route->members, error))
            return false;
    return true;
}

void call_gather_json(Call *call)
{
    const Route *route = call->waiting_route;
    Error error;
    if (buffer_length(&call->body) > JSON_LIMIT ||
        (call->head.length != LENGTH_UNKNOWN && call->head.length > JSON_LIMIT)) {
        fail(&error, "the body is larger than the limit of %s", size_text(JSON_LIMIT).text);
        call_refuse(call, 413, "too_large", &error);
    } else if (call->body_is_whole) {
        call->waiting_route = NULL;
        if (read_json(call, route, &error))
            route->serve(call->route_context, call);
        else
            call_refuse(call, 400, "invalid", &error);
    }
}

static size_t count_named(View query, View name)
{
    size_t count = 0;
    for (View pair, key, value; view_next(&query, '&', &pair);) {
        view_cut(pair, '=', &key, &value);
        count += view_equals(key, name);
    }
    return count;
}

static bool check_query(View query, View known, Error *error)
{
    if (view_contains(query, VIEW("%00")))
        return fail(error, "the query holds a NUL");
    for (View rest = query, pair, name, value; view_next(&rest, '&', &pair);) {
        if (pair.length == 0)
            continue;
        view_cut(pair, '=', &name, &value);
        if (count_named(known, name) == 0)
            return fail(error, "unknown parameter \"%.*s\"; this call takes %.*s",
                        VIEW_ARGS(view_first(name, 100)),
                        VIEW_ARGS(known.length ? known : VIEW("none")));
        if (count_named(query, name) > 1)
            return fail(error, "%.*s is given twice", VIEW_ARGS(name));
    }
    return true;
}

static void follow(Call *call, const Route *route, View parameters, void *context)
{
    Error error;
    if (!check_query(query_of(call), parameters, &error)) {
        call_refuse(call, 400, "invalid", &error);
    } else if (route->members) {
        call->waiting_route = route;
        call->route_context = context;
        call_gather_json(call);
        if (!call->waiting_route)
            return;
        /* A large buffer that grows leaves a copy behind, which nothing would wipe. */
        if (call->head.length != LENGTH_UNKNOWN)
            buffer_reserve(&call->body, call->head.length);
        call_invite_body(call);
    } else {
        route->serve(context, call);
    }
}

static void refuse_method(Call *call, const char *allowed)
{
    AUTO_FREE char *header = string_format("Allow: %s\r\n", allowed);
    AUTO_FREE char *message = string_format("%.*s takes %s", VIEW_ARGS(call_path(call)), allowed);
    call_write_refusal(call, 405, header, "method_not_allowed", view_of(message));
    call_end(call, false);
}

void call_route(Call *call, const Route *routes, void *context)
{
    AUTO_BUFFER Buffer allowed = {0};
    for (const Route *route = routes; route->method; route++) {
        View path, parameters;
        view_cut(view_of(route->path), '?', &path, &parameters);
        if (!match_path(call, path))
            continue;
        if (view_equals(head_view(&call->head, call->head.method), view_of(route->method))) {
            follow(call, route, parameters, context);
            return;
        }
        buffer_format(&allowed, "%s%s", buffer_length(&allowed) ? ", " : "", route->method);
    }
    if (buffer_length(&allowed) > 0) {
        refuse_method(call, buffer_string(&allowed));
        return;
    }
    Error error;
    fail(&error, "the API has nothing at %.*s", VIEW_ARGS(call_path(call)));
    call_refuse(call, 404, "not_found", &error);
}
