#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/memory.h"
#include "policy/loading/values.h"
#include "policy/model.h"

static bool parse_name(Reader *reader, View text, void *field, Error *error)
{
    if (text.length > 64 || !is_made_of(text, "-._"))
        return fail(error, "expected up to 64 letters, digits, dots, dashes and underscores");
    return keep_text(reader, text, field, error);
}

const Type NAME_TYPE = STRING_TYPE(parse_name);

static bool parse_variable(Reader *reader, View text, void *field, Error *error)
{
    if (!is_made_of(text, "_") || (text.data[0] >= '0' && text.data[0] <= '9'))
        return fail(error, "expected a variable's name, such as API_KEY, with no $ and no value");
    return keep_text(reader, text, field, error);
}

const Type VARIABLE_TYPE = STRING_TYPE(parse_variable);

/* The absolute form of a path that is relative to the policy's file or, after "~/", to the home. */
static bool parse_file(Reader *reader, View text, void *field, Error *error)
{
    AUTO_BUFFER Buffer absolute = {0};
    if (reader->surroundings && view_starts_with(text, VIEW("~/"))) {
        const char *home = reader->surroundings->variable("HOME");
        if (!home || home[0] != '/')
            return fail(error, "HOME is not set, so write the path without ~");
        buffer_add(&absolute, view_of(home));
        text = view_after(text, 1);
    } else if (text.data[0] != '/') {
        buffer_add(&absolute, reader->folder);
    }
    buffer_add(&absolute, text);
    return keep_text(reader, buffer_view(&absolute), field, error);
}

const Type FILE_TYPE = STRING_TYPE(parse_file);

static size_t count_blocks(View text)
{
    size_t count = 0;
    for (View line; view_next(&text, '\n', &line);)
        count += view_contains(line, VIEW("-----BEGIN"));
    return count;
}

static int refuse_passphrase(UNUSED char *out, UNUSED int size, UNUSED int writing,
                             UNUSED void *context)
{
    return -1;
}

/* Writes the certificates out afresh, so that nothing else in the file reaches the log. */
static bool keep_certificates(Reader *reader, View text, Authorities *authorities, Error *error)
{
    BIO *in = allocated(BIO_new_mem_buf(text.data ? text.data : "", (int)text.length));
    BIO *out = allocated(BIO_new(BIO_s_mem()));
    size_t count = 0;
    for (X509 *next; (next = PEM_read_bio_X509(in, NULL, refuse_passphrase, NULL)); X509_free(next))
        count += PEM_write_bio_X509(out, next) == 1;
    ERR_clear_error();
    char *bytes = NULL;
    size_t length = (size_t)BIO_get_mem_data(out, &bytes);
    authorities->certificates = arena_string(reader->arena, (View){bytes, length});
    BIO_free(in);
    BIO_free(out);

    if (view_contains(text, VIEW("PRIVATE KEY")))
        return fail(error, "%s holds a private key; give a file of certificates alone",
                    authorities->path);
    return (count > 0 && count == count_blocks(text)) ||
           fail(error, "%s must hold whole certificates in PEM form, and nothing else",
                authorities->path);
}

static bool parse_authorities(Reader *reader, View text, void *field, Error *error)
{
    Authorities *authorities = field;
    AUTO_WIPE Buffer contents = {0};
    if (!parse_file(reader, text, &authorities->path, error))
        return false;
    reader_note_file(reader, authorities->path);
    return reader->surroundings->read_file(authorities->path, &contents, error) &&
           keep_certificates(reader, buffer_view(&contents), authorities, error);
}

const Type AUTHORITIES_TYPE = {.size = sizeof(Authorities), .parse = parse_authorities};
