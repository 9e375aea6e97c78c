#include "proxy/failure.h"

#include "base/memory.h"

const Reason REASON_HOST_MISMATCH = {
    "host_mismatch", "the connection, the TLS server name and the request name different hosts",
    403};
const Reason REASON_MALFORMED = {"malformed", "it breaks the protocol, or can be read in two ways",
                                 400};
const Reason REASON_UNSIGNABLE = {"unsignable", "its AWS signature cannot be made afresh", 403};
const Reason REASON_POLICY_CHANGED = {"policy_changed", "a new policy does not let this go on",
                                      403};
const Reason REASON_NOT_TLS = {"not_tls", "only TLS is allowed to this host and port", 400};
const Reason REASON_GUEST_TLS = {"guest_tls", "the TLS handshake with the client failed", 400};
const Reason REASON_UNSUPPORTED_PACKET = {"not_tcp", "only TCP and DNS, over IPv4, leave a sandbox",
                                          403};
const Reason REASON_FORGED_SOURCE = {"forged_source", "its source is not the guest's address", 403};

const Reason REASON_HEAD_LIMIT = {"head_limit", "the head is larger than limits.request_head", 431};
const Reason REASON_FIELD_LIMIT = {"field_limit", "it has more fields than limits.header_fields",
                                   431};
const Reason REASON_PATH_LIMIT = {"path_limit", "the path is longer than limits.path", 414};
const Reason REASON_BODY_LIMIT = {"body_limit", "the body is larger than limits.body", 413};
const Reason REASON_CONNECTION_LIMIT = {"connection_limit",
                                        "more connections are open than limits.connections", 429};
const Reason REASON_STREAM_LIMIT = {"stream_limit", "more streams are open than limits.streams",
                                    429};
const Reason REASON_BUFFER_LIMIT = {"buffer_limit", "more bytes are waiting than limits.buffers",
                                    429};
const Reason REASON_NAME_LIMIT = {"name_limit", "the sandbox has looked up too many names", 429};
const Reason REASON_QUERY_LIMIT = {"query_limit", "lookups came too fast to be answered", 429};
const Reason REASON_CHECK_LIMIT = {"check_limit", "16 MiB of the body do not show what it asks for",
                                   413};
const Reason REASON_SIGNING_LIMIT = {
    "signing_limit",
    "a body of more than 16 MiB is signed only if X-Amz-Content-Sha256 gives its hash", 413};

const Reason REASON_UNRESOLVED = {"upstream_unresolved", "the host's name did not resolve", 502};
const Reason REASON_UNREACHABLE = {"upstream_unreachable", "the host could not be reached", 502};
const Reason REASON_CONNECT_TIMEOUT = {"connect_timeout",
                                       "the host did not answer within limits.connect", 504};
const Reason REASON_PARENT_PROXY = {"parent_proxy", "the parent proxy did not open the connection",
                                    502};
const Reason REASON_UPSTREAM_TLS = {"upstream_tls", "TLS with the host failed", 502};
const Reason REASON_UPSTREAM_CLOSED = {"upstream_closed", "the host closed the connection early",
                                       502};
const Reason REASON_UPSTREAM_MALFORMED = {"upstream_malformed", "the host broke the protocol", 502};
const Reason REASON_UNSCRUBBABLE = {"unscrubbable", "the response cannot be scrubbed of secrets",
                                    502};
const Reason REASON_IDLE_TIMEOUT = {"idle_timeout", "nothing moved for as long as limits.idle",
                                    504};
const Reason REASON_GUEST_CLOSED = {"guest_closed", "the client closed the connection early", 502};
const Reason REASON_SANDBOX_ENDED = {"sandbox_ended", "the sandbox ended", 502};

bool failure_is_denial(Failure failure)
{
    return failure.reason && failure.reason->status < 500;
}

Failure *failure_copy(Failure failure)
{
    Reason reason = *failure.reason;
    const char **texts[] = {&reason.code, &reason.explanation, &failure.rule, &failure.detail};
    size_t size = 0;
    for (size_t i = 0; i < COUNT(texts); i++)
        size += view_of(*texts[i]).length + 1;

    struct {
        Failure failure;
        Reason reason;
        char text[];
    } *copy = allocate(1, sizeof *copy + size);
    char *next = copy->text;
    for (size_t i = 0; i < COUNT(texts); i++) {
        size_t length = view_of(*texts[i]).length;
        *texts[i] = length > 0 ? memcpy(next, *texts[i], length) : NULL;
        next += length + 1;
    }
    copy->reason = reason;
    copy->failure = failure;
    copy->failure.reason = &copy->reason;
    return &copy->failure;
}

Failure *failure_by_change(Failure cause)
{
    if (cause.reason == &REASON_POLICY_CHANGED)
        return failure_copy(cause);
    AUTO_FREE char *detail =
        string_format("%s: %s", cause.reason->code, cause.detail ?: cause.reason->explanation);
    return failure_copy((Failure){&REASON_POLICY_CHANGED, cause.rule, detail});
}
