#include "proxy/credentials/sigv4/claim.h"

#include "base/encoding.h"
#include "policy/words.h"

/* False if there is no such parameter. */
static bool add_parameter(const Head *request, View wanted, Buffer *out)
{
    View path, query;
    view_cut(head_view(request, request->target), '?', &path, &query);
    for (View part, name, value; view_next(&query, '&', &part);) {
        if (!view_cut(part, '=', &name, &value) || !view_equals(name, wanted))
            continue;
        percent_decode(out, value);
        return true;
    }
    return false;
}

/* Of "AWS4-HMAC-SHA256 Credential=..., SignedHeaders=..., Signature=..." */
static View authorization_part(const Head *request, View wanted)
{
    View algorithm, parts;
    view_cut(head_get(request, VIEW("authorization")), ' ', &algorithm, &parts);
    for (View part, name, value; view_next(&parts, ',', &part);)
        if (view_cut(view_trim(part), '=', &name, &value) && view_equals(name, wanted))
            return value;
    return (View){0};
}

/* A region and a service go into a header that holds the real key id, so they must be plain. */
static void keep_name(char *name, size_t size, View text)
{
    if (is_made_of(text, "-_.") && text.length < size)
        memcpy(name, text.data, text.length);
}

static void keep_key_id(AwsClaim *claim, View text)
{
    if (text.length > 0 && text.length < sizeof claim->key_id)
        memcpy(claim->key_id, text.data, text.length);
}

/* "KEY/20260101/REGION/SERVICE/aws4_request". V4A's has no region. */
static void read_credential(AwsClaim *claim, View algorithm, View credential)
{
    claim->scheme = view_equals(algorithm, VIEW("AWS4-HMAC-SHA256")) ? AWS_V4 : AWS_V4A;
    View key_id, date, region = {0}, service;
    view_cut(credential, '/', &key_id, &credential);
    view_cut(credential, '/', &date, &credential);
    if (claim->scheme == AWS_V4)
        view_cut(credential, '/', &region, &credential);
    view_cut(credential, '/', &service, &credential);
    keep_key_id(claim, key_id);
    keep_name(claim->region, sizeof claim->region, region);
    keep_name(claim->service, sizeof claim->service, service);
}

static void read_version_2(AwsClaim *claim, View key_id)
{
    claim->scheme = AWS_V2;
    keep_key_id(claim, key_id);
    keep_name(claim->service, sizeof claim->service, VIEW("s3")); /* the last to take it */
}

AwsClaim aws_claim_of(const Head *request)
{
    AwsClaim claim = {0};
    AUTO_BUFFER Buffer credential = {0}, algorithm = {0};
    View scheme, rest, key_id;
    view_cut(head_get(request, VIEW("authorization")), ' ', &scheme, &rest);
    if (view_starts_with(scheme, VIEW("AWS4-"))) {
        read_credential(&claim, scheme, authorization_part(request, VIEW("Credential")));
    } else if (view_equals(scheme, VIEW("AWS"))) {
        view_cut(rest, ':', &key_id, &rest);
        read_version_2(&claim, key_id);
    } else if (add_parameter(request, VIEW("X-Amz-Algorithm"), &algorithm) &&
               add_parameter(request, VIEW("X-Amz-Credential"), &credential)) {
        claim.in_query = true;
        read_credential(&claim, buffer_view(&algorithm), buffer_view(&credential));
    } else if (add_parameter(request, VIEW("AWSAccessKeyId"), &credential)) {
        claim.in_query = true;
        read_version_2(&claim, buffer_view(&credential));
    }
    return claim;
}

void aws_add_signed_headers(const Head *request, const AwsClaim *claim, Buffer *out)
{
    if (claim->in_query)
        add_parameter(request, VIEW("X-Amz-SignedHeaders"), out);
    else
        buffer_add(out, authorization_part(request, VIEW("SignedHeaders")));
}

bool aws_is_s3(const AwsClaim *claim)
{
    return is_one_of(view_of(claim->service), "s3 s3express s3-outposts s3-object-lambda");
}
