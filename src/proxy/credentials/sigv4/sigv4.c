#include "proxy/credentials/sigv4/sigv4.h"

#include <openssl/hmac.h>
#include <stdio.h>
#include <time.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "policy/words.h"
#include "proxy/credentials/sigv4/canonical.h"
#include "trace/traceparent.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define SIGNED_CHUNKS "STREAMING-" ALGORITHM "-PAYLOAD"
#define CONTENT_HASH VIEW("X-Amz-Content-Sha256")
#define UNSIGNED_PAYLOAD VIEW("UNSIGNED-PAYLOAD")

static const char PAYLOAD_NAMES[] =
    "UNSIGNED-PAYLOAD STREAMING-UNSIGNED-PAYLOAD-TRAILER " SIGNED_CHUNKS " " SIGNED_CHUNKS
    "-TRAILER";
static const char SIGNATURE_PARAMETERS[] =
    "X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-SignedHeaders "
    "X-Amz-Security-Token X-Amz-Signature";

/* A URL is signed as it is sent, so it need last only as long as two clocks may differ. */
enum { URL_SECONDS = 900 };

bool sigv4_needs_body(const Head *request, const AwsClaim *claim)
{
    return request->has_body && !head_get(request, CONTENT_HASH).data && !aws_is_s3(claim);
}

bool sigv4_has_signed_chunks(const Head *request)
{
    View stated = head_get(request, CONTENT_HASH);
    return request->has_body && (view_equals(stated, VIEW(SIGNED_CHUNKS)) ||
                                 view_equals(stated, VIEW(SIGNED_CHUNKS "-TRAILER")));
}

static bool is_known_payload(View stated)
{
    return !stated.data || is_lower_hex(stated, sizeof(Hash)) || is_one_of(stated, PAYLOAD_NAMES);
}

bool sigv4_examine(const Head *request, const AwsClaim *claim, Error *error)
{
    if (claim->scheme == AWS_V2)
        return fail(error, "it has Signature V2; set the client to V4, as with boto3's "
                           "Config(signature_version='s3v4')");
    if (claim->scheme != AWS_V4)
        return fail(error, "it has Signature V4A, or another than " ALGORITHM
                           "; use an endpoint of one region");
    if (!claim->region[0] || !claim->service[0])
        return fail(error, "its credential is not KEY/DATE/REGION/SERVICE/aws4_request");
    return is_known_payload(head_get(request, CONTENT_HASH)) ||
           fail(error, "X-Amz-Content-Sha256 is not a hash, UNSIGNED-PAYLOAD or one of S3's "
                       "chunked uploads; signed event streams are not supported");
}

/* `code` may be where `key` is. */
static void authenticate(uint8_t code[32], View key, View text)
{
    uint8_t result[32];
    uint8_t *made = HMAC(EVP_sha256(), key.data, (int)key.length, (const uint8_t *)text.data,
                         text.length, result, NULL);
    memcpy(code, allocated(made), sizeof result);
    explicit_bzero(result, sizeof result);
}

static View key_of(const Signer *signer)
{
    return (View){(const char *)signer->key, sizeof signer->key};
}

static void begin_chain(Signer *signer, const AwsClaim *claim, View secret, Microseconds now)
{
    time_t seconds = now / SECOND;
    struct tm date;
    strftime(signer->time, sizeof signer->time, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &date));
    snprintf(signer->scope, sizeof signer->scope, "%.8s/%s/%s/aws4_request", signer->time,
             claim->region, claim->service);

    AUTO_WIPE Buffer first = {0};
    buffer_reserve(&first, strlen("AWS4") + secret.length);
    buffer_add(&first, VIEW("AWS4"));
    buffer_add(&first, secret);
    View key = buffer_view(&first), scope = {signer->scope, strlen(signer->scope)};
    for (View part; view_next(&scope, '/', &part); key = key_of(signer))
        authenticate(signer->key, key, part);
}

/* Signs the hash of `content`, and `between` before it. */
static void sign(Signer *signer, const char *algorithm, View between, View content)
{
    AUTO_BUFFER Buffer text = {0};
    Hash hash = hash_of(content);
    buffer_format(&text, "%s\n%s\n%s\n%.*s%.*s", algorithm, signer->time, signer->scope,
                  VIEW_ARGS(between), VIEW_ARGS(hash_view(&hash)));
    uint8_t code[32];
    authenticate(code, key_of(signer), buffer_view(&text));
    hex_encode(signer->signature.digits, code, sizeof code);
}

void sigv4_sign_chunk(Signer *signer, View data)
{
    AUTO_BUFFER Buffer between = {0};
    Hash no_headers = hash_of(VIEW(""));
    buffer_format(&between, "%.*s\n%.*s\n", VIEW_ARGS(hash_view(&signer->signature)),
                  VIEW_ARGS(hash_view(&no_headers)));
    sign(signer, ALGORITHM "-PAYLOAD", buffer_view(&between), data);
}

void sigv4_sign_trailer(Signer *signer, View fields)
{
    AUTO_BUFFER Buffer between = {0};
    buffer_format(&between, "%.*s\n", VIEW_ARGS(hash_view(&signer->signature)));
    sign(signer, ALGORITHM "-TRAILER", buffer_view(&between), fields);
}

/* What is signed of a request, gathered. */
typedef struct {
    Buffer asked;        /* the headers that the guest signed */
    Buffer lines, names; /* those that weir signs */
    Buffer target, payload, canonical;
} Parts;

/* Those that get the session token must not grow, which would leave a copy behind. */
static void parts_reserve(Parts *parts, const Head *request, View token)
{
    size_t room = 3 * (buffer_length(&request->text) + token.length) + KIB;
    buffer_reserve(&parts->lines, room);
    buffer_reserve(&parts->target, room);
    buffer_reserve(&parts->canonical, 2 * room);
}

static void parts_wipe(Parts *parts)
{
    buffer_wipe(&parts->canonical);
    buffer_free(&parts->asked);
    buffer_wipe(&parts->lines);
    buffer_free(&parts->names);
    buffer_wipe(&parts->target);
    buffer_free(&parts->payload);
}

/* S3 wants the header, which curl before 8 leaves out. Of several, the first counts. */
static void settle_payload(Parts *parts, Head *request, const AwsClaim *claim, View body)
{
    View stated = head_get(request, CONTENT_HASH);
    if (stated.data) {
        buffer_add(&parts->payload, stated);
    } else if (aws_is_s3(claim) && (request->has_body || claim->in_query)) {
        buffer_add(&parts->payload, UNSIGNED_PAYLOAD);
    } else {
        Hash hash = hash_of(request->has_body ? body : VIEW(""));
        buffer_add(&parts->payload, hash_view(&hash));
    }
    if (stated.data || (aws_is_s3(claim) && !claim->in_query))
        head_set(request, CONTENT_HASH, buffer_view(&parts->payload));
}

static void sign_parts(Signer *signer, Parts *parts, View method, const AwsClaim *claim)
{
    Buffer *text = &parts->canonical;
    View path, query;
    view_cut(buffer_view(&parts->target), '?', &path, &query);
    buffer_format(text, "%.*s\n", VIEW_ARGS(method));
    (aws_is_s3(claim) ? canonical_s3_path : canonical_path)(path, text);
    buffer_add_byte(text, '\n');
    canonical_query(query, text);
    buffer_add_byte(text, '\n');
    buffer_add(text, buffer_view(&parts->lines));
    buffer_format(text, "\n%s\n%s", buffer_string(&parts->names), buffer_string(&parts->payload));
    sign(signer, ALGORITHM, VIEW(""), buffer_view(text));
}

static void sign_in_header(Signer *signer, Parts *parts, Head *request, const AwsClaim *claim,
                           AwsKey key)
{
    head_set(request, VIEW("X-Amz-Date"), view_of(signer->time));
    if (key.session_token.length > 0)
        head_add(request, VIEW("X-Amz-Security-Token"), key.session_token)->secret = true;
    canonical_headers(request, buffer_view(&parts->asked), &parts->lines, &parts->names);
    buffer_add(&parts->target, head_view(request, request->target));
    sign_parts(signer, parts, head_view(request, request->method), claim);

    AUTO_WIPE Buffer value = {0};
    buffer_format(&value, ALGORITHM " Credential=%.*s/%s, SignedHeaders=%s, Signature=%.*s",
                  VIEW_ARGS(key.id), signer->scope, buffer_string(&parts->names),
                  VIEW_ARGS(hash_view(&signer->signature)));
    head_add(request, VIEW("Authorization"), buffer_view(&value))->secret = true;
}

static bool is_of_signature(View parameter)
{
    View name, value;
    view_cut(parameter, '=', &name, &value);
    AUTO_BUFFER Buffer decoded = {0};
    percent_decode(&decoded, name);
    return any_word(buffer_view(&decoded), SIGNATURE_PARAMETERS, view_equals_caseless);
}

static void sign_in_query(Signer *signer, Parts *parts, Head *request, const AwsClaim *claim,
                          AwsKey key)
{
    head_remove(request, VIEW("x-amz-date"));
    canonical_headers(request, buffer_view(&parts->asked), &parts->lines, &parts->names);

    Buffer *target = &parts->target;
    View path, query;
    view_cut(head_view(request, request->target), '?', &path, &query);
    buffer_format(target, "%.*s?", VIEW_ARGS(path));
    for (View part; view_next(&query, '&', &part);)
        if (!is_of_signature(part))
            buffer_format(target, "%.*s&", VIEW_ARGS(part));
    buffer_add(target, VIEW("X-Amz-Algorithm=" ALGORITHM "&X-Amz-Credential="));
    percent_encode(target, key.id);
    percent_encode(target, VIEW("/"));
    percent_encode(target, view_of(signer->scope));
    buffer_format(target, "&X-Amz-Date=%s&X-Amz-Expires=%d&X-Amz-SignedHeaders=", signer->time,
                  URL_SECONDS);
    percent_encode(target, buffer_view(&parts->names));
    if (key.session_token.length > 0) {
        buffer_add(target, VIEW("&X-Amz-Security-Token="));
        percent_encode(target, key.session_token);
    }
    sign_parts(signer, parts, head_view(request, request->method), claim);

    buffer_format(target, "&X-Amz-Signature=%.*s", VIEW_ARGS(hash_view(&signer->signature)));
    request->target = (Span){0};
    head_extend(request, &request->target, buffer_view(target));
}

void sigv4_sign(Signer *signer, Head *request, const AwsClaim *claim, AwsKey key, View body,
                Microseconds now)
{
    __attribute__((cleanup(parts_wipe))) Parts parts = {0};
    parts_reserve(&parts, request, key.session_token);
    aws_add_signed_headers(request, claim, &parts.asked);
    head_remove(request, VIEW("authorization"));
    head_remove(request, VIEW("x-amz-security-token"));
    settle_payload(&parts, request, claim, body);
    begin_chain(signer, claim, key.secret, now);
    (claim->in_query ? sign_in_query : sign_in_header)(signer, &parts, request, claim, key);
}
