#include "supervisor/exporter/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "base/paths.h"
#include "policy/judge.h"

#define USUAL_TIMEOUT (10 * SECOND)
#define LONGEST_TIMEOUT HOUR

static const struct {
    const char *name, *upper, *exporter;
} SIGNALS[SIGNAL_COUNT] = {
    [SIGNAL_TRACES] = {"traces", "TRACES", "OTEL_TRACES_EXPORTER"},
    [SIGNAL_LOGS] = {"logs", "LOGS", "OTEL_LOGS_EXPORTER"},
};

typedef struct {
    char name[64];
    View value; /* empty if it is not set */
    bool is_for_signal;
} Variable;

static View value_of(const char *name)
{
    return view_trim(view_of(getenv(name)));
}

/* A signal's own variable wins over the general one. */
static Variable variable(const Destination *destination, const char *suffix)
{
    Variable found = {0};
    snprintf(found.name, sizeof found.name, "OTEL_EXPORTER_OTLP_%s_%s",
             SIGNALS[destination->signal].upper, suffix);
    found.is_for_signal = value_of(found.name).length > 0;
    if (!found.is_for_signal)
        snprintf(found.name, sizeof found.name, "OTEL_EXPORTER_OTLP_%s", suffix);
    found.value = value_of(found.name);
    return found;
}

static bool is_wanted(Signal signal)
{
    View exporters = value_of(SIGNALS[signal].exporter);
    bool wanted = exporters.length == 0;
    for (View item; view_next(&exporters, ',', &item);)
        wanted |= view_equals_caseless(view_trim(item), VIEW("otlp"));
    return wanted && !view_equals_caseless(value_of("OTEL_SDK_DISABLED"), VIEW("true"));
}

/* Only a signal's own endpoint is whole. Any other is a base, with or without a query. */
static bool read_endpoint(Destination *destination, const Variable *endpoint, Error *error)
{
    View base, query;
    bool has_query = view_cut(endpoint->value, '?', &base, &query);
    destination->address =
        endpoint->is_for_signal
            ? string_copy(endpoint->value)
            : string_format("%.*s%sv1/%s%s%.*s", VIEW_ARGS(base),
                            view_ends_with(base, VIEW("/")) ? "" : "/", destination->name,
                            has_query ? "?" : "", VIEW_ARGS(query));
    Url *url = &destination->url;
    if (!url_parse(endpoint->value, url, error) ||
        !url_parse(view_of(destination->address), url, error))
        return fail_while(error, "%s", endpoint->name);
    if (url->has_userinfo)
        return fail(error, "%s: put the login in OTEL_EXPORTER_OTLP_HEADERS, not in the URL",
                    endpoint->name);
    /* A name's addresses are judged at each connection. */
    return !url->host.is_address || !judge_parent_address(url->host.address).refusal ||
           fail(error, "%s: a collector cannot be at a link-local or metadata address",
                endpoint->name);
}

/* A receiver of OTLP over HTTP takes both encodings at one address. */
static bool check_protocol(const Destination *destination, Error *error)
{
    Variable protocol = variable(destination, "PROTOCOL");
    return protocol.value.length == 0 || view_equals_caseless(protocol.value, VIEW("http/json")) ||
           view_equals_caseless(protocol.value, VIEW("http/protobuf")) ||
           fail(error,
                "%s asks for a protocol that weir does not speak: it sends JSON over HTTP, so give "
                "--otlp the collector's HTTP address, which usually has port 4318",
                protocol.name);
}

static bool is_sound_header(View name, View value)
{
    static const char *const OWN[] = {"host",         "connection",       "content-length",
                                      "content-type", "content-encoding", "transfer-encoding"};
    bool is_sound = name.length > 0;
    for (size_t i = 0; i < name.length; i++)
        is_sound &= isalnum((uint8_t)name.data[i]) || strchr("!#$%&'*+-.^_`|~", name.data[i]);
    for (size_t i = 0; i < value.length; i++)
        is_sound &= !iscntrl((uint8_t)value.data[i]);
    for (size_t i = 0; i < COUNT(OWN); i++)
        is_sound &= !view_equals_caseless(name, view_of(OWN[i]));
    return is_sound;
}

static bool read_headers(Destination *destination, Error *error)
{
    Variable headers = variable(destination, "HEADERS");
    buffer_reserve(&destination->headers.text, headers.value.length);
    size_t number = 1;
    for (View item, name, value; view_next(&headers.value, ',', &item); number++) {
        if (view_trim(item).length == 0)
            continue;
        bool has_value = view_cut(item, '=', &name, &value);
        AUTO_WIPE Buffer plain = {0};
        percent_decode(&plain, view_trim(value));
        if (!has_value || !is_sound_header(view_trim(name), buffer_view(&plain)))
            return fail(error, "%s: item %zu is not NAME=VALUE for a header that may be set",
                        headers.name, number);
        head_add(&destination->headers, view_trim(name), buffer_view(&plain));
    }
    return true;
}

static bool read_timeout(Destination *destination, Error *error)
{
    Variable timeout = variable(destination, "TIMEOUT");
    uint64_t count = USUAL_TIMEOUT / MILLISECOND, most = LONGEST_TIMEOUT / MILLISECOND;
    if (timeout.value.length > 0 && !view_to_number(timeout.value, &count))
        return fail(error, "%s is not a number of milliseconds", timeout.name);
    destination->timeout = (Microseconds)(count == 0 ? most : MIN(count, most)) * MILLISECOND;
    return true;
}

static bool read_compression(Destination *destination, Error *error)
{
    Variable compression = variable(destination, "COMPRESSION");
    destination->compresses = view_equals_caseless(compression.value, VIEW("gzip"));
    return destination->compresses || compression.value.length == 0 ||
           view_equals_caseless(compression.value, VIEW("none")) ||
           fail(error, "%s is neither gzip nor none", compression.name);
}

/* Links stay in it, since a certificate is often renewed by turning one. */
static bool read_path(const Destination *destination, const char *suffix, char **path, Error *error)
{
    Variable file = variable(destination, suffix);
    if (file.value.length == 0)
        return true;
    AUTO_FREE char *given = string_copy(file.value), *here = getcwd(NULL, 0);
    *path = path_from(here ?: "/", given);
    return access(*path, F_OK) == 0 ||
           fail_errno(error, "cannot find the file that %s names", file.name);
}

static bool read_files(Destination *destination, Error *error)
{
    return read_path(destination, "CERTIFICATE", &destination->roots, error) &&
           read_path(destination, "CLIENT_CERTIFICATE", &destination->certificate, error) &&
           read_path(destination, "CLIENT_KEY", &destination->key, error) &&
           (!destination->certificate == !destination->key ||
            fail(error, "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and "
                        "OTEL_EXPORTER_OTLP_CLIENT_KEY, or neither"));
}

static bool read_destination(const char *url, Destination *destination, Error *error)
{
    Variable endpoint =
        url ? (Variable){"--otlp", .value = view_of(url)} : variable(destination, "ENDPOINT");
    if (!is_wanted(destination->signal) || (!url && endpoint.value.length == 0))
        return true;
    return (url || check_protocol(destination, error)) &&
           read_endpoint(destination, &endpoint, error) && read_headers(destination, error) &&
           read_timeout(destination, error) && read_compression(destination, error) &&
           read_files(destination, error);
}

bool export_resource_read(Resource *resource, Error *error)
{
    return resource_read(resource, getenv("OTEL_RESOURCE_ATTRIBUTES"), getenv("OTEL_SERVICE_NAME"),
                         error);
}

bool export_settings_read(const char *url, ExportSettings *settings, Error *error)
{
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        settings->destinations[signal] = (Destination){signal, .name = SIGNALS[signal].name};
        if (!read_destination(url, &settings->destinations[signal], error))
            return false;
    }
    return export_settings_are_empty(settings) || export_resource_read(&settings->resource, error);
}

void export_settings_free(ExportSettings *settings)
{
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        Destination *destination = &settings->destinations[signal];
        buffer_wipe(&destination->headers.text);
        head_free(&destination->headers);
        free(destination->address);
        free(destination->roots);
        free(destination->certificate);
        free(destination->key);
    }
    resource_free(&settings->resource);
    *settings = (ExportSettings){0};
}

bool export_settings_are_empty(const ExportSettings *settings)
{
    return !settings->destinations[SIGNAL_TRACES].address &&
           !settings->destinations[SIGNAL_LOGS].address;
}

bool destination_shows_in(const Destination *destination, View text, size_t shortest)
{
    const Head *headers = &destination->headers;
    for (size_t i = 0; i < head_count(headers); i++)
        for (View rest = head_view(headers, head_at(headers, i)->value), word;
             view_next(&rest, ' ', &word);)
            if (word.length >= shortest && view_contains(text, word))
                return true;
    return false;
}
