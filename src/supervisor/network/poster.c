#include "supervisor/network/poster.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/http/http1_reader.h"
#include "proxy/http/http1_writer.h"
#include "proxy/tls/origin_tls.h"
#include "supervisor/roots.h"
#include "supervisor/timer.h"

#define READ_SIZE (16 * KIB)
#define ROOTS_LIMIT (16 * MIB)

static const Reason REASON_LATE = {"upstream_timeout", "the host did not answer in time", 504};

typedef struct {
    PostDone *done;
    void *context;
    Dial *dial;
    BIO *link;
    SSL *tls;            /* the link's, if it has any */
    struct event *ready; /* of the link's socket */
    Buffer request, input, body;
    Http1Reader reader;
    Head head;
    bool is_over;
    Failure *failure;
} Post;

struct Poster {
    Uplink uplink;
    PosterSpec spec;
    Lookups *lookups;
    Buffer roots;
    OriginTls *tls;
    struct event *end; /* the time-out, which `conclude` brings forward */
    Post post;
};

static void conclude(Poster *poster, Failure failure)
{
    Post *post = &poster->post;
    if (post->is_over)
        return;
    post->is_over = true;
    post->failure = failure.reason ? failure_copy(failure) : NULL;
    event_active(poster->end, EV_TIMEOUT, 0);
}

static void post_free(Post *post)
{
    dial_free(post->dial);
    if (post->ready)
        event_free(post->ready);
    BIO_free_all(post->link);
    buffer_wipe(&post->request);
    buffer_wipe(&post->input);
    buffer_wipe(&post->body);
    http1_reader_free(&post->reader);
    head_free(&post->head);
    free(post->failure);
}

static void on_end(UNUSED int fd, UNUSED short what, void *context)
{
    Poster *poster = context;
    /* What is left of it needs nothing of the poster, which `done` may free or use again. */
    dial_free(poster->post.dial);
    poster->post.dial = NULL;
    Post post = poster->post;
    poster->post = (Post){0};
    evtimer_del(poster->end);
    Reply reply = {.head = &post.head, .body = buffer_view(&post.body)};
    if (!post.is_over)
        reply = (Reply){.failure.reason = &REASON_LATE};
    else if (post.failure)
        reply = (Reply){.failure = *post.failure};
    post.done(post.context, &reply);
    post_free(&post);
}

static void take_head(void *context, Head *head)
{
    Poster *poster = context;
    head_free(&poster->post.head);
    poster->post.head = head_take(head);
}

static void take_body(void *context, View bytes)
{
    Poster *poster = context;
    if (buffer_length(&poster->post.body) + bytes.length > poster->spec.reply_limit)
        conclude(poster, (Failure){&REASON_UPSTREAM_MALFORMED, .detail = "its answer is too long"});
    else
        buffer_add(&poster->post.body, bytes);
}

static void take_end(void *context, UNUSED const Head *trailers)
{
    Poster *poster = context;
    if (poster->post.head.status >= 200)
        conclude(poster, (Failure){0});
}

static void parse(Poster *poster)
{
    Post *post = &poster->post;
    while (!post->is_over && buffer_length(&post->input) > 0)
        if (!http1_read(&post->reader, &post->input))
            conclude(poster,
                     (Failure){&REASON_UPSTREAM_MALFORMED, .detail = post->reader.fault.detail});
}

/* Why the link moves no more. An end that TLS did not announce is a fault, and so ends no body. */
static void lose(Poster *poster, int result)
{
    Post *post = &poster->post;
    long verification = post->tls ? SSL_get_verify_result(post->tls) : X509_V_OK;
    Failure failure = {&REASON_UPSTREAM_CLOSED, .detail = errno ? strerror(errno) : NULL};
    if (verification != X509_V_OK)
        failure =
            (Failure){&REASON_UPSTREAM_TLS, .detail = X509_verify_cert_error_string(verification)};
    else if (ERR_peek_last_error())
        failure = (Failure){&REASON_UPSTREAM_TLS,
                            .detail = ERR_reason_error_string(ERR_peek_last_error())};
    else if (result == 0 && !errno)
        http1_read_end(&post->reader);
    ERR_clear_error();
    conclude(poster, failure);
}

static int send_some(Post *post)
{
    View bytes = view_first(buffer_view(&post->request), MIB);
    int count = BIO_write(post->link, bytes.data, (int)bytes.length);
    buffer_consume(&post->request, (size_t)MAX(count, 0));
    return count;
}

/* A whole record fits, so TLS keeps nothing back for which the socket would not be readable. */
static int receive_some(Post *post)
{
    int count = BIO_read(post->link, buffer_reserve(&post->input, READ_SIZE), (int)READ_SIZE);
    buffer_commit(&post->input, (size_t)MAX(count, 0));
    return count;
}

/* One step for each turn of the loop, so that no server can hold the loop up. */
static void advance(int fd, UNUSED short what, void *context)
{
    Poster *poster = context;
    Post *post = &poster->post;
    if (post->is_over)
        return;
    ERR_clear_error();
    errno = 0;
    bool sends = buffer_length(&post->request) > 0;
    int count = sends ? send_some(post) : receive_some(post);
    if (sends && count <= 0 && (errno == EPIPE || errno == ECONNRESET)) {
        /* A server that wants no more of the request may have said why. */
        buffer_wipe(&post->request);
        count = receive_some(post);
    }
    if (count <= 0 && !BIO_should_retry(post->link)) {
        lose(poster, count);
        return;
    }
    parse(poster);
    bool writes = count > 0 ? buffer_length(&post->request) > 0 : BIO_should_write(post->link);
    event_assign(post->ready, poster->uplink.base, fd, writes ? EV_WRITE : EV_READ, advance,
                 poster);
    event_add(post->ready, NULL);
}

static bool identify(SSL *tls, const PosterSpec *spec)
{
    return !spec->certificate || (SSL_use_certificate_chain_file(tls, spec->certificate) == 1 &&
                                  SSL_use_PrivateKey_file(tls, spec->key, SSL_FILETYPE_PEM) == 1);
}

static void on_dialled(void *context, int fd, Failure failure)
{
    Poster *poster = context;
    Post *post = &poster->post;
    if (fd < 0)
        conclude(poster, failure);
    dial_free(post->dial);
    post->dial = NULL;
    if (fd < 0)
        return;

    post->link = allocated(BIO_new_socket(fd, BIO_CLOSE));
    if (poster->tls) {
        post->tls = origin_tls_new(poster->tls, &poster->spec.url.host, false);
        SSL_set_options(post->tls, SSL_OP_CLEANSE_PLAINTEXT);
        BIO *layer = allocated(BIO_new(BIO_f_ssl()));
        BIO_set_ssl(layer, post->tls, BIO_CLOSE);
        post->link = BIO_push(layer, post->link);
        if (!identify(post->tls, &poster->spec))
            conclude(poster, (Failure){&REASON_UPSTREAM_TLS,
                                       .detail = "the client's certificate or key is unusable"});
    }
    post->ready = allocated(event_new(poster->uplink.base, fd, EV_WRITE, advance, poster));
    event_add(post->ready, NULL);
}

/* A buffer that grows leaves a copy behind, so each has its room before it has a secret. */
static void compose(Buffer *request, const Url *url, const Head *headers, View body)
{
    size_t room = KIB + url->path.length + url->query.length + buffer_length(&headers->text) +
                  head_count(headers) * strlen(": \r\n");
    Head head = {.length = body.length};
    buffer_reserve(&head.text, room);
    head_extend(&head, &head.method, VIEW("POST"));
    head_extend(&head, &head.target, url->path.length > 0 ? url->path : VIEW("/"));
    head_extend(&head, &head.target, view_of(url->query.length > 0 ? "?" : ""));
    head_extend(&head, &head.target, url->query);
    head_extend_authority(&head, &head.authority, url);
    head_add(&head, VIEW("User-Agent"), VIEW("weir"));
    head_add_all(&head, headers);

    buffer_reserve(request, room + body.length);
    http1_write_head(request, &head, (Http1Framing){.connection = "close"});
    buffer_add(request, body);
    buffer_wipe(&head.text);
    head_free(&head);
}

void poster_post(Poster *poster, const Head *headers, View body, PostDone *done, void *context)
{
    static const Http1Handler HANDLER = {take_head, take_body, take_end};
    const PosterSpec *spec = &poster->spec;
    Post *post = &poster->post;
    *post = (Post){.done = done, .context = context};
    compose(&post->request, &spec->url, headers, body);
    buffer_reserve(&post->body, spec->reply_limit);
    http1_reader_init(&post->reader, HTTP_RESPONSE, &RESPONSE_LIMITS, &HANDLER, poster);
    timer_set(poster->end, spec->timeout);

    DialSpec dial = {spec->url.host, spec->url.port, spec->rule, .is_own = true,
                     .opened = spec->opened};
    post->dial = dial_new(&poster->uplink, poster->lookups, &dial, on_dialled, poster);
    dial_begin(post->dial);
}

/* A copy, since a mapped file that someone shortens would end the supervisor. */
static bool copy_roots(const char *path, Buffer *roots, Error *error)
{
    if (path)
        return file_read(path, ROOTS_LIMIT, roots, error);
    AUTO_CLOSE int fd = -1;
    View bundle;
    if (!roots_open(&fd, error))
        return false;
    if (fd_map(fd, &bundle)) {
        buffer_add(roots, bundle);
        fd_unmap(bundle);
    }
    return true;
}

Poster *poster_new(const Uplink *uplink, const PosterSpec *spec, Error *error)
{
    Buffer roots = {0};
    if (spec->url.secure && !copy_roots(spec->roots, &roots, error))
        return NULL;
    Poster *poster = NEW(Poster);
    *poster = (Poster){
        .uplink = *uplink,
        .spec = *spec,
        .lookups = lookups_new(uplink->base),
        .roots = roots,
        .end = allocated(evtimer_new(uplink->base, on_end, poster)),
    };
    if (spec->url.secure)
        poster->tls =
            origin_tls_create(buffer_view(&roots), policy_upstream_authorities(uplink->policy));
    return poster;
}

void poster_free(Poster *poster)
{
    if (!poster)
        return;
    post_free(&poster->post);
    event_free(poster->end);
    lookups_free(poster->lookups);
    origin_tls_free(poster->tls);
    buffer_free(&poster->roots);
    free(poster);
}
