#include "audit/otlp/translator.h"

#include <stdlib.h>

#include "audit/otlp/attributes.h"
#include "audit/otlp/spans.h"
#include "base/memory.h"
#include "trace/hash.h"

/* Half of the longest line that Loki takes by default. */
#define BODY_LIMIT (128 * KIB)
enum { SEVERITY_INFO = 9, SEVERITY_WARN = 13 };

struct Translator {
    char *sandbox;
    const Resource *given;
    Buffer resource, item;
    OpenSpans spans;
    Batches batches; /* during a call */
    Microseconds time;
    bool has_ended, is_done;
};

static void add_item(Translator *translator, Signal signal, View item)
{
    if (translator->batches.of[signal])
        batch_add(translator->batches.of[signal], buffer_view(&translator->resource), item);
}

static void add_span(void *context, View span)
{
    add_item(context, SIGNAL_TRACES, span);
}

Translator *translator_new(View sandbox, const Resource *resource)
{
    Translator *translator = NEW(Translator);
    translator->sandbox = string_copy(sandbox);
    translator->given = resource;
    open_spans_init(&translator->spans, (ItemSink){add_span, translator});
    return translator;
}

void translator_free(Translator *translator)
{
    if (!translator)
        return;
    open_spans_free(&translator->spans);
    buffer_free(&translator->resource);
    buffer_free(&translator->item);
    free(translator->sandbox);
    free(translator);
}

/* What a search is likely to start from. The body has the rest. */
static void add_attributes(const Translator *translator, const Match *match, Json *json)
{
    static const Renaming FIELDS[] = {{"type", "weir.type"},
                                      {"seq", "weir.seq"},
                                      {"verdict", "weir.verdict"},
                                      {"reason", "weir.reason"},
                                      {"enforced", "weir.enforced"},
                                      {"rule", "weir.rule"},
                                      {"purl", "weir.purl"},
                                      {"credential", "weir.credential"},
                                      {0}};
    attributes_copy(json, match->record, FIELDS);
    if (match->type != RECORD_SANDBOX_START) /* whose host is weir's own */
        attribute_text(json, "server.address", match_text(match, "host"));
    attributes_of_links(json, &match->links);
    attribute_flag(json, "weir.truncated", match->line.length > BODY_LIMIT);
    if (translator->is_done) {
        Hash hash = hash_of(match->line);
        attribute_text(json, "weir.last_hash", hash_view(&hash));
    }
}

/* The body is the line as it is stored, so that the chain can be checked at the collector. */
static void add_log_record(Translator *translator, const Match *match, SpanId span)
{
    bool is_denied = match_is_denied(match);
    OtlpTrace trace = trace_of(translator->sandbox, &match->links);
    AUTO_FREE char *event =
        string_format("weir.%.*s", VIEW_ARGS(otlp_shorten(match_text(match, "type"), 64)));
    buffer_truncate(&translator->item, 0);
    Json json = json_onto(&translator->item);
    json_begin_object(&json);
    otlp_time(json_key(&json, "timeUnixNano"), match->time);
    otlp_time(json_key(&json, "observedTimeUnixNano"), match->time);
    json_number(json_key(&json, "severityNumber"), is_denied ? SEVERITY_WARN : SEVERITY_INFO);
    json_string(json_key(&json, "severityText"), is_denied ? VIEW("WARN") : VIEW("INFO"));
    json_string(json_key(&json, "eventName"), view_of(event));
    json_string(json_key(&json, "traceId"), DIGITS_OF(trace));
    json_string(json_key(&json, "spanId"), DIGITS_OF(span));
    json_begin_object(json_key(&json, "body"));
    json_string(json_key(&json, "stringValue"), otlp_shorten(match->line, BODY_LIMIT));
    json_end_object(&json);
    json_begin_array(json_key(&json, "attributes"));
    add_attributes(translator, match, &json);
    json_end_array(&json);
    json_end_object(&json);
    add_item(translator, SIGNAL_LOGS, buffer_view(&translator->item));
}

void translator_take(Translator *translator, const Match *match, Batches batches)
{
    if (buffer_length(&translator->resource) == 0)
        resource_write(translator->given, translator->sandbox,
                       match->type == RECORD_SANDBOX_START ? match->record : NULL,
                       &translator->resource);
    translator->batches = batches;
    translator->time = match->time;
    translator->is_done = translator->has_ended && match->type == RECORD_SEAL;
    translator->has_ended |= match->type == RECORD_SANDBOX_END;
    SpanId span = spans_take(&translator->spans, translator->sandbox, match);
    if (batches.of[SIGNAL_LOGS])
        add_log_record(translator, match, span);
}

void translator_flush(Translator *translator, Batches batches)
{
    translator->batches = batches;
    open_spans_close_all(&translator->spans, translator->time);
}

bool translator_is_done(const Translator *translator)
{
    return translator->is_done;
}
