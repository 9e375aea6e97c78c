/* Answers (RFC 9112). Each says that the connection closes after it. */
#include <errno.h>

#include "base/json.h"
#include "supervisor/api/call/inner.h"

static const char *phrase_of(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } PHRASES[] = {
        {200, "OK"},
        {201, "Created"},
        {204, "No Content"},
        {400, "Bad Request"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {500, "Internal Server Error"},
        {503, "Service Unavailable"},
    };
    for (size_t i = 0; i < COUNT(PHRASES); i++)
        if (PHRASES[i].status == status)
            return PHRASES[i].phrase;
    return "";
}

static void begin_head(Call *call, unsigned status)
{
    call->answering = true;
    call->waiting_route = NULL;
    buffer_format(&call->output, "HTTP/1.1 %u %s\r\nConnection: close\r\n", status,
                  phrase_of(status));
}

static void write_whole(Call *call, unsigned status, const char *headers, View json)
{
    begin_head(call, status);
    if (status != 204)
        buffer_format(&call->output, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
                      json.length + 1);
    buffer_format(&call->output, "%s\r\n", headers);
    if (status != 204) {
        buffer_add(&call->output, json);
        buffer_add_byte(&call->output, '\n');
    }
    call_flush(call);
}

static void end(Call *call)
{
    call->ended = true;
    evtimer_del(call->timer); /* one that is due would now be taken for the caller's silence */
    call_flush(call);
    call_wake(call);
}

void call_answer(Call *call, unsigned status, View json)
{
    write_whole(call, status, "", json);
    end(call);
}

void call_write_refusal(Call *call, unsigned status, const char *headers, const char *code,
                        View message)
{
    AUTO_BUFFER Buffer body = {0};
    Json json = json_onto(&body);
    json_begin_object(&json);
    json_begin_object(json_key(&json, "error"));
    json_string(json_key(&json, "code"), view_of(code));
    json_string(json_key(&json, "message"), message);
    json_end_object(&json);
    json_end_object(&json);
    write_whole(call, status, headers, buffer_view(&body));
}

void call_refuse_at_length(Call *call, unsigned status, const char *code, View message)
{
    call_write_refusal(call, status, "", code, message);
    end(call);
}

void call_refuse(Call *call, unsigned status, const char *code, const Error *error)
{
    call_refuse_at_length(call, status, code, view_of(error->message));
}

/* Other processes do the writing, and of their errno only its text gets here. */
void call_refuse_failed(Call *call, const Error *error)
{
    if (strstr(error->message, strerror(ENOSPC)) || strstr(error->message, strerror(EDQUOT)))
        call_refuse(call, 422, "no_space", error);
    else
        call_refuse(call, 500, "failed", error);
}

void call_begin(Call *call, unsigned status, const char *content_type)
{
    begin_head(call, status);
    buffer_format(&call->output, "Content-Type: %s\r\n%s\r\n", content_type,
                  call->reader.is_http10 ? "" : "Transfer-Encoding: chunked\r\n");
    call_wake(call);
}

void call_send(Call *call, View bytes)
{
    if (bytes.length == 0 || call->gone)
        return;
    if (!call->reader.is_http10)
        buffer_format(&call->output, "%zx\r\n", bytes.length);
    buffer_add(&call->output, bytes);
    if (!call->reader.is_http10)
        buffer_add(&call->output, VIEW("\r\n"));
    call->owes_drained = true;
    call_wake(call);
}

size_t call_backlog(const Call *call)
{
    return buffer_length(&call->output);
}

void call_end(Call *call, bool whole)
{
    if (whole && call->answering && !call->reader.is_http10)
        buffer_add(&call->output, VIEW("0\r\n\r\n"));
    end(call);
}
