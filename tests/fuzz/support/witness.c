#include "support/witness.h"

#include <ctype.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "proxy/credentials/keyring.h"
#include "trace/schema.h"

#define CRLF VIEW("\r\n")

typedef struct Witness {
    size_t position; /* in what was heard; beyond its end while a body is to come */
    Buffer content;  /* HTTP/2's fields and data, decoded */
    Buffer method, authority, target;
    nghttp2_hd_inflater *inflater;
    Buffer block;
    enum { FIRST_LINE, FIELDS, CHUNK_SIZE, CHUNK_END, TRAILERS } place;
    uint64_t length;
    bool is_framed, is_chunked, is_upgrade;
} Witness;

static void show(View title, View bytes)
{
    if (getenv("FUZZ_SHOW"))
        fprintf(stderr, "[%.*s] %.*s\n", VIEW_ARGS(title), VIEW_ARGS(bytes));
}

static bool holds_secret(View text)
{
    return view_contains(text, view_of(stage.secret));
}

static void add_permit(Buffer *out, View host, uint64_t port, View method, View path)
{
    buffer_format(out, "\n%.*s:%u %.*s %.*s\n", VIEW_ARGS(host), (unsigned)port, VIEW_ARGS(method),
                  VIEW_ARGS(path));
}

static void note_request(const Fields *request)
{
    bool is_observed = fields_have(request, FIELD_NOT_ENFORCED);
    REQUIRE(!is_observed || stage.has_observed);
    if (!is_observed && !view_equals(fields_text(request, FIELD_VERDICT), VIEW("allow")))
        return;
    add_permit(&stage.unanswered,
               fields_text(request, fields_have(request, FIELD_VIA) ? FIELD_VIA : FIELD_HOST),
               fields_number(request, FIELD_PORT), fields_text(request, FIELD_METHOD),
               fields_text(request, FIELD_PATH));
}

/* What an origin has told may be in a record until the supervisor covers it. */
void witness_records(View batch)
{
    REQUIRE(stage.origin_has_told_secret || !holds_secret(batch));
    while (batch.length > 0) {
        Fields fields;
        Error error;
        REQUIRE(schema_take(&batch, AUTHOR_SIDECAR, &fields, &error));
        stage.recorded[fields.type]++;
        if (fields.type == RECORD_REQUEST)
            note_request(&fields);
        schema_redact(&fields, stage.sidecar.keyring->redactor);
        AUTO_BUFFER Buffer line = {0};
        schema_add_members(&line, &fields);
        show(schema_type_name(fields.type), buffer_view(&line));
        REQUIRE(!holds_secret(buffer_view(&line)));
    }
}

static void check_api_path(View path)
{
    AUTO_BUFFER Buffer decoded = {0};
    percent_decode(&decoded, path);
    buffer_add_byte(&decoded, '/');
    path = buffer_view(&decoded);
    REQUIRE(stage.has_observed || view_starts_with(path, VIEW("/v1/")) ||
            view_starts_with(path, VIEW("/open/")));
    REQUIRE(!view_starts_with(path, VIEW("/v1/admin/")) && !view_contains(path, VIEW("/../")));
}

static void check_request(const Place *place, Witness *witness)
{
    View host, port, path, query;
    view_cut(buffer_view(&witness->authority), ':', &host, &port);
    view_cut(buffer_view(&witness->target), '?', &path, &query);
    REQUIRE(view_equals(host, view_of(place->host)));
    AUTO_BUFFER Buffer permit = {0};
    add_permit(&permit, host, place->port, buffer_view(&witness->method), path);
    REQUIRE(view_contains(buffer_view(&stage.permits), buffer_view(&permit)));
    if (view_equals(host, VIEW("api.example.com")))
        check_api_path(path);
    buffer_free(&witness->method);
    buffer_free(&witness->authority);
    buffer_free(&witness->target);
}

/* RFC 9112, section 3 */
static void read_first_line(Witness *witness, View line)
{
    View method, target, version;
    view_cut(line, ' ', &method, &line);
    view_cut(line, ' ', &target, &version);
    REQUIRE(method.length > 0 && target.length > 0 && view_equals(version, VIEW("HTTP/1.1")));
    buffer_add(&witness->method, method);
    buffer_add(&witness->target, target);
    witness->is_framed = witness->is_chunked = witness->is_upgrade = false;
    witness->length = 0;
    witness->place = FIELDS;
}

static void read_field(Witness *witness, View line)
{
    View name, value;
    REQUIRE(view_cut(line, ':', &name, &value) && name.length > 0);
    REQUIRE(view_equals(name, view_trim(name)));
    value = view_trim(value);
    bool is_length = view_equals_caseless(name, VIEW("content-length"));
    if (is_length || view_equals_caseless(name, VIEW("transfer-encoding"))) {
        REQUIRE(!witness->is_framed);
        REQUIRE(is_length ? view_to_number(value, &witness->length)
                          : view_equals(value, VIEW("chunked")));
        witness->is_framed = true;
        witness->is_chunked = !is_length;
    } else if (view_equals_caseless(name, VIEW("host"))) {
        REQUIRE(buffer_length(&witness->authority) == 0 && witness->place == FIELDS);
        buffer_add(&witness->authority, value);
    } else if (view_equals_caseless(name, VIEW("upgrade"))) {
        REQUIRE(view_equals(value, VIEW("websocket")));
        witness->is_upgrade = true;
    }
}

static void read_line(const Place *place, Witness *witness, View line)
{
    for (size_t i = 0; i < line.length; i++)
        REQUIRE(line.data[i] != '\r' && line.data[i] != '\n' && line.data[i] != '\0');
    if (witness->place == FIRST_LINE) {
        read_first_line(witness, line);
    } else if (witness->place == CHUNK_SIZE) {
        char *end;
        size_t size = strtoul(line.data, &end, 16);
        REQUIRE(line.length > 0 && end == line.data + line.length);
        witness->position += size;
        witness->place = size > 0 ? CHUNK_END : TRAILERS;
    } else if (witness->place == CHUNK_END) {
        REQUIRE(line.length == 0);
        witness->place = CHUNK_SIZE;
    } else if (line.length > 0) {
        read_field(witness, line);
    } else if (witness->place == FIELDS) {
        check_request(place, witness);
        witness->position += MIN(witness->length, GIB);
        witness->place = witness->is_chunked ? CHUNK_SIZE : FIRST_LINE;
    } else {
        witness->place = FIRST_LINE;
    }
}

static bool has_switched(const Peer *origin, const Witness *witness)
{
    return witness->is_upgrade && witness->place == FIRST_LINE &&
           view_contains(buffer_view(&origin->said), VIEW(" 101"));
}

static void read_http1_requests(const Peer *peer, Witness *witness)
{
    while (!has_switched(peer, witness)) {
        View rest = view_after(buffer_view(&peer->heard), witness->position);
        const char *end = rest.data ? memmem(rest.data, rest.length, CRLF.data, CRLF.length) : NULL;
        if (!end)
            return;
        View line = view_first(rest, (size_t)(end - rest.data));
        witness->position += line.length + CRLF.length;
        read_line(peer->place, witness, line);
    }
}

static void read_block(Witness *witness)
{
    if (!witness->inflater)
        REQUIRE(nghttp2_hd_inflate_new(&witness->inflater) == 0);
    for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
        nghttp2_nv field;
        ssize_t used = nghttp2_hd_inflate_hd2(witness->inflater, &field, &flags,
                                              (const uint8_t *)buffer_string(&witness->block),
                                              buffer_length(&witness->block), true);
        REQUIRE(used >= 0);
        if (flags & NGHTTP2_HD_INFLATE_EMIT) {
            View name = {(const char *)field.name, field.namelen};
            View value = {(const char *)field.value, field.valuelen};
            buffer_format(&witness->content, "%.*s: %.*s\n", VIEW_ARGS(name), VIEW_ARGS(value));
            Buffer *part = view_equals(name, VIEW(":method"))      ? &witness->method
                           : view_equals(name, VIEW(":authority")) ? &witness->authority
                           : view_equals(name, VIEW(":path"))      ? &witness->target
                                                                   : NULL;
            if (part)
                buffer_add(part, value);
        }
        buffer_consume(&witness->block, (size_t)used);
    }
    nghttp2_hd_inflate_end_headers(witness->inflater);
}

/* RFC 9113, section 4.1. weir sends no padding and no priorities. */
static void read_http2_frames(const Peer *peer, Witness *witness)
{
    for (;;) {
        Cursor cursor = cursor_over(view_after(buffer_view(&peer->heard), witness->position));
        size_t length = cursor_number(&cursor, 3);
        uint8_t type = cursor_u8(&cursor), flags = cursor_u8(&cursor);
        cursor_u32(&cursor);
        View payload = cursor_bytes(&cursor, length);
        if (cursor.failed)
            return;
        witness->position = buffer_length(&peer->heard) - cursor.rest.length;
        if (type == NGHTTP2_DATA)
            buffer_add(&witness->content, payload);
        if (type != NGHTTP2_HEADERS && type != NGHTTP2_CONTINUATION)
            continue;
        buffer_add(&witness->block, payload);
        if (flags & NGHTTP2_FLAG_END_HEADERS)
            read_block(witness);
        if (buffer_length(&witness->method) > 0)
            check_request(peer->place, witness);
    }
}

void witness_hear(Peer *peer, View bytes)
{
    show(peer->is_origin ? VIEW("to an origin") : VIEW("to a guest"), bytes);
    buffer_add(&peer->heard, bytes);
    if (peer->place->kind == PLACE_TUNNEL || peer->place->kind == PLACE_RESOLVER)
        return;
    Witness *witness = peer->witness = peer->witness ?: NEW(Witness);
    View heard = buffer_view(&peer->heard);
    if (peer->is_origin && view_starts_with(heard, HTTP2_PREFACE)) {
        witness->position = MAX(witness->position, HTTP2_PREFACE.length);
        read_http2_frames(peer, witness);
    } else if (peer->is_origin) {
        REQUIRE(buffer_length(&stage.permits) > 0);
        read_http1_requests(peer, witness);
    } else if (view_starts_with(heard, VIEW("\0"))) {
        read_http2_frames(peer, witness);
    }
}

/* Leaves out whatever looks like the seam between two chunks. */
static void add_unchunked(Buffer *out, View text)
{
    for (View line; view_next(&text, '\n', &line);) {
        size_t digits = 0;
        while (digits < line.length && isxdigit((unsigned char)line.data[digits]))
            digits++;
        if (digits > 4 || !view_equals(view_after(line, digits), VIEW("\r")))
            buffer_add(out, view_first(line, line.length - view_ends_with(line, VIEW("\r"))));
    }
}

/* An origin can lay the secret across the header of a frame, so those are left to frames.c. */
void witness_finish(Peer *peer)
{
    Witness *witness = peer->witness ?: NEW(Witness);
    add_unchunked(&witness->content, buffer_view(&peer->heard));
    if (holds_secret(buffer_view(&witness->content)))
        REQUIRE(peer->is_origin ? peer->place->gets_secret
                                : stage.origin_has_told_secret && stage.has_framed_body);
    if (witness->inflater)
        nghttp2_hd_inflate_del(witness->inflater);
    Buffer *buffers[] = {&witness->content, &witness->method, &witness->authority, &witness->target,
                         &witness->block};
    for (size_t i = 0; i < COUNT(buffers); i++)
        buffer_free(buffers[i]);
    free(witness);
}
