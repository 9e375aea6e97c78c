#include "supervisor/api/routes/files.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "base/text.h"
#include "supervisor/api/tenant.h"
#include "supervisor/commands/errands.h"
#include "trace/hash.h"
#include "trace/record.h"

#define COMPLAINT_LIMIT 512

typedef struct {
    Errand errand;
    const char *what;
    const char *content_type; /* of the answer; NULL for an upload */
} CopyKind;

typedef struct Copy {
    LIST_ENTRY(Copy) link;
    Tenant *tenant;
    const CopyKind *kind;
    char *path;
    Call *call;
    Command *errand; /* NULL once it has ended */
    Buffer waiting;  /* of an upload, for room in the window */
    size_t untaken;  /* of a download, by the caller */
    bool body_is_whole, input_ended, answering;
    Buffer complaint;
    uint64_t length;
    EVP_MD_CTX *hash;
} Copy;

struct Copies {
    LIST_HEAD(, Copy) all;
};

static const struct {
    unsigned status;
    const char *code;
} REFUSALS[] = {
    [ERRAND_FAILED] = {422, "copy_failed"}, [ERRAND_NOT_FOUND] = {404, "not_found"},
    [ERRAND_WRONG_KIND] = {400, "invalid"}, [ERRAND_FORBIDDEN] = {403, "forbidden"},
    [ERRAND_NO_SPACE] = {422, "no_space"},
};

static void count_bytes(Copy *copy, View bytes)
{
    copy->length += bytes.length;
    EVP_DigestUpdate(copy->hash, bytes.data, bytes.length);
}

/* `reason` is NULL for a copy that is whole. */
static bool record_copy(Copy *copy, const char *reason)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    EVP_DigestFinal_ex(copy->hash, digest, NULL);
    Hash hash;
    hex_encode(hash.digits, digest, sizeof hash.digits / 2);

    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_COPY);
    record_text(&record, FIELD_DIRECTION, copy->kind->content_type ? VIEW("out") : VIEW("in"));
    record_text(&record, FIELD_ACTION, view_of(copy->kind->what));
    record_text(&record, FIELD_PATH, view_of(copy->path));
    record_number(&record, FIELD_LENGTH, copy->length);
    record_text(&record, FIELD_SHA256, hash_view(&hash));
    record_text(&record, FIELD_REASON, view_of(reason));
    record_end(&record);
    return sandbox_record(copy->tenant->sandbox, buffer_view(&batch));
}

static void copy_free(Copy *copy)
{
    if (copy->errand)
        errand_cancel(copy->errand);
    LIST_REMOVE(copy, link);
    tenant_release(copy->tenant);
    EVP_MD_CTX_free(copy->hash);
    buffer_free(&copy->waiting);
    buffer_free(&copy->complaint);
    free(copy->path);
    free(copy);
}

static void begin_answer(Copy *copy)
{
    if (!copy->answering)
        call_begin(copy->call, 200, copy->kind->content_type);
    copy->answering = true;
}

static void answer_done(Copy *copy)
{
    bool recorded = record_copy(copy, NULL);
    if (copy->kind->content_type) {
        begin_answer(copy);
        call_end(copy->call, recorded);
    } else if (recorded) {
        call_answer(copy->call, 204, (View){0});
    } else {
        call_refuse(copy->call, 500, "failed", &(Error){"the copy could not be recorded"});
    }
}

static void answer_failed(Copy *copy, int status)
{
    size_t row = (size_t)status < COUNT(REFUSALS) ? (size_t)status : ERRAND_FAILED;
    if (copy->length > 0)
        record_copy(copy, REFUSALS[row].code);
    if (copy->answering) {
        call_end(copy->call, false);
        return;
    }
    View complaint = buffer_view(&copy->complaint);
    complaint.length -= view_ends_with(complaint, VIEW("\n"));
    AUTO_BUFFER Buffer why = {0};
    text_add_printable(&why,
                       complaint.length ? complaint : VIEW("the copy was killed in the sandbox"));
    call_refuse_at_length(copy->call, REFUSALS[row].status, REFUSALS[row].code, buffer_view(&why));
}

static void on_end(void *context, const CommandEnd *end)
{
    Copy *copy = context;
    copy->errand = NULL;
    if (end->status == ERRAND_DONE)
        answer_done(copy);
    else
        answer_failed(copy, end->status);
    copy_free(copy);
}

static void on_output(void *context, Output output, View bytes)
{
    Copy *copy = context;
    if (output != OUTPUT_STDOUT || !copy->kind->content_type) {
        buffer_add(&copy->complaint,
                   view_first(bytes, COMPLAINT_LIMIT - buffer_length(&copy->complaint)));
    } else if (bytes.length > 0) {
        begin_answer(copy);
        count_bytes(copy, bytes);
        call_send(copy->call, bytes);
        copy->untaken += bytes.length;
    }
}

static void on_drained(void *context)
{
    Copy *copy = context;
    command_output_taken(copy->errand, OUTPUT_STDOUT, copy->untaken);
    copy->untaken = 0;
}

static void feed(void *context)
{
    Copy *copy = context;
    while (buffer_length(&copy->waiting) > 0 && command_input_room(copy->errand) > 0) {
        View piece = view_first(buffer_view(&copy->waiting), command_input_room(copy->errand));
        count_bytes(copy, piece);
        command_input(copy->errand, piece);
        buffer_consume(&copy->waiting, piece.length);
    }
    call_hold_body(copy->call, buffer_length(&copy->waiting) > 0);
    if (copy->body_is_whole && buffer_length(&copy->waiting) == 0 && !copy->input_ended) {
        copy->input_ended = true;
        command_input_end(copy->errand);
    }
}

static void on_body(void *context, View bytes)
{
    Copy *copy = context;
    buffer_add(&copy->waiting, bytes);
    feed(copy);
}

static void on_body_end(void *context)
{
    Copy *copy = context;
    copy->body_is_whole = true;
    feed(copy);
}

/* An upload that has all come is seen through, so that its record tells what became of it. */
static void on_gone(void *context)
{
    Copy *copy = context;
    if (copy->body_is_whole)
        return;
    record_copy(copy, "cut");
    call_end(copy->call, false);
    copy_free(copy);
}

static void end_copies(Tenant *tenant)
{
    for (Copy *copy = LIST_FIRST(&tenant->copies->all), *next; copy; copy = next) {
        next = LIST_NEXT(copy, link);
        record_copy(copy, "cut");
        if (copy->answering)
            call_end(copy->call, false);
        else
            tenant_refuse_ended(tenant, copy->call);
        copy_free(copy);
    }
    free(tenant->copies);
    tenant->copies = NULL;
}

static char *read_path(const Tenant *tenant, Call *call, Error *error)
{
    const char *path = call_query(call, "path");
    if (!path || !path[0] || strlen(path) >= PATH_MAX) {
        fail(error, "path: give the sandbox's path in the query, in less than %d bytes", PATH_MAX);
        return NULL;
    }
    return path[0] == '/' ? string_copy(view_of(path))
                          : string_format("%s/%s", tenant->folder, path);
}

static bool check_mode(const char *mode, Error *error)
{
    const char *digits = mode && strlen(mode) == 4 && mode[0] == '0' ? mode + 1 : mode;
    return !mode || (strlen(digits) == 3 && strspn(digits, "01234567") == 3) ||
           fail(error, "mode: give three octal digits, such as 755");
}

static void enlist(Copy *copy)
{
    static const CallHandler UPLOAD = {
        .on_body = on_body, .on_body_end = on_body_end, .on_gone = on_gone};
    static const CallHandler DOWNLOAD = {.on_drained = on_drained, .on_gone = on_gone};
    Tenant *tenant = copy->tenant;
    if (!tenant->copies) {
        tenant->copies = NEW(struct Copies);
        tenant_at_end(tenant, end_copies);
    }
    LIST_INSERT_HEAD(&tenant->copies->all, copy, link);
    tenant_hold(tenant);
    copy->hash = allocated(EVP_MD_CTX_new());
    EVP_DigestInit_ex(copy->hash, EVP_sha256(), NULL);
    call_attend(copy->call, copy->kind->content_type ? &DOWNLOAD : &UPLOAD, copy);
}

static void start_copy(Tenant *tenant, Call *call, const CopyKind *kind)
{
    static const CommandHandler HANDLER = {
        .on_output = on_output, .on_input_room = feed, .on_end = on_end};
    if (!tenant_check_running(tenant, call))
        return;
    Error error;
    const char *mode = call_query(call, "mode");
    char *path = check_mode(mode, &error) ? read_path(tenant, call, &error) : NULL;
    if (!path) {
        call_refuse(call, 400, "invalid", &error);
        return;
    }
    Copy *copy = NEW(Copy);
    *copy = (Copy){.tenant = tenant, .kind = kind, .path = path, .call = call};
    copy->errand = errand_start(sandbox_commands(tenant->sandbox), kind->errand,
                                (const char *[]){path, mode, NULL}, &HANDLER, copy, &error);
    if (copy->errand) {
        enlist(copy);
        return;
    }
    call_refuse(call, 429, "too_many", &error);
    free(path);
    free(copy);
}

void serve_get_file(void *tenant, Call *call)
{
    static const CopyKind KIND = {ERRAND_READ, "file", "application/octet-stream"};
    start_copy(tenant, call, &KIND);
}

void serve_put_file(void *tenant, Call *call)
{
    static const CopyKind KIND = {ERRAND_WRITE, "file", NULL};
    start_copy(tenant, call, &KIND);
}

void serve_get_archive(void *tenant, Call *call)
{
    static const CopyKind KIND = {ERRAND_PACK, "archive", "application/x-tar"};
    start_copy(tenant, call, &KIND);
}

void serve_put_archive(void *tenant, Call *call)
{
    static const CopyKind KIND = {ERRAND_UNPACK, "archive", NULL};
    start_copy(tenant, call, &KIND);
}
