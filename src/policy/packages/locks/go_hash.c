/*
 * A zip (APPNOTE 4.3) is its files, each behind a header, and then a directory. Libraries start at
 * the directory, so they need all of the zip in memory, and all of the work falls in one call. This
 * reads from the front instead. Go trusts only the directory, so that has to describe exactly the
 * files that came before it, with no byte between or behind them.
 */
#include "policy/packages/locks/go_hash.h"

#include <openssl/evp.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/body_filter.h"
#include "base/memory.h"
#include "policy/arena.h"
#include "policy/scan.h"

enum { STORED = 0, DEFLATED = 8, SIZES_FOLLOW = 1 << 3, ZIP64_LOCATOR_SIZE = 20 };

typedef struct {
    View name;
    uint64_t method, offset, packed_size, size;
    uint8_t digest[GO_HASH_SIZE];
} File;

typedef enum { AT_RECORD, AT_CONTENTS, AT_SIZES, AT_END } Place;

struct GoZip {
    Place place;
    Buffer record; /* as much of it as has come */
    uint64_t offset, unpacked, names_size;
    File *files;
    size_t count, confirmed; /* by the directory */
    uint64_t directory_offset;
    uint64_t stored_size; /* of the current file */
    bool sizes_follow;    /* likewise */
    z_stream inflater;
    EVP_MD_CTX *hash;
    Arena names;
};

static void add_to_summary(EVP_MD_CTX *summary, View name, const uint8_t *digest)
{
    char digits[2 * GO_HASH_SIZE];
    for (size_t i = 0; i < sizeof digits; i++)
        digits[i] = "0123456789abcdef"[(digest[i / 2] >> (i % 2 ? 0 : 4)) & 15];
    EVP_DigestUpdate(summary, digits, sizeof digits);
    EVP_DigestUpdate(summary, "  ", 2);
    EVP_DigestUpdate(summary, name.data, name.length);
    EVP_DigestUpdate(summary, "\n", 1);
}

void go_mod_hash(uint8_t digest[GO_HASH_SIZE])
{
    EVP_MD_CTX *summary = allocated(EVP_MD_CTX_new());
    EVP_DigestInit_ex(summary, EVP_sha256(), NULL);
    add_to_summary(summary, VIEW("go.mod"), digest);
    EVP_DigestFinal_ex(summary, digest, NULL);
    EVP_MD_CTX_free(summary);
}

/* A little-endian number, or 0 until it has come. */
static uint64_t field(View record, size_t offset, size_t size)
{
    uint64_t number = 0;
    for (size_t i = size; offset + size <= record.length && i-- > 0;)
        number = number << 8 | (uint8_t)record.data[offset + i];
    return number;
}

static bool fail_malformed(Error *error)
{
    return fail(error, "it is not a well-formed module zip");
}

static void end_file(GoZip *zip)
{
    EVP_DigestFinal_ex(zip->hash, zip->files[zip->count - 1].digest, NULL);
    zip->place = zip->sizes_follow ? AT_SIZES : AT_RECORD;
}

static bool read_file_header(GoZip *zip, View record, Error *error)
{
    View name = view_first(view_after(record, 30), field(record, 26, 2));
    uint64_t method = field(record, 8, 2);
    zip->names_size += name.length;
    if (zip->count == GO_ZIP_FILE_LIMIT || zip->names_size > GO_ZIP_NAMES_LIMIT)
        return fail(error, "its zip passes the limit of %d files, or of %zu MiB for their names",
                    GO_ZIP_FILE_LIMIT, GO_ZIP_NAMES_LIMIT / MIB);
    /* A line feed would let one name stand for several lines of the summary. */
    if (zip->confirmed > 0 || (method != STORED && method != DEFLATED) ||
        view_contains(name, VIEW("\n")))
        return fail_malformed(error);
    name.data = arena_string(&zip->names, name);
    *APPEND(zip->files, zip->count) =
        (File){.name = name, .method = method, .offset = zip->offset - record.length};
    zip->sizes_follow = field(record, 6, 2) & SIZES_FOLLOW;
    zip->stored_size = field(record, 18, 4);
    zip->place = AT_CONTENTS;
    inflateReset(&zip->inflater);
    EVP_DigestInit_ex(zip->hash, EVP_sha256(), NULL);
    return true;
}

static bool read_directory_entry(GoZip *zip, View record, Error *error)
{
    if (zip->confirmed == zip->count)
        return fail_malformed(error);
    if (zip->confirmed == 0)
        zip->directory_offset = zip->offset - record.length;
    const File *file = &zip->files[zip->confirmed++];
    /* Readers look for the way to another directory in the bytes before the last record. */
    View tail = view_after(record, record.length - ZIP64_LOCATOR_SIZE);
    return (view_equals(file->name, view_first(view_after(record, 46), field(record, 28, 2))) &&
            file->method == field(record, 10, 2) && file->packed_size == field(record, 20, 4) &&
            file->size == field(record, 24, 4) && file->offset == field(record, 42, 4) &&
            !view_starts_with(tail, VIEW("PK\6\7"))) ||
           fail_malformed(error);
}

/* A comment could hold another such record, so there is none. */
static bool read_end(GoZip *zip, View record, Error *error)
{
    zip->place = AT_END;
    return (zip->confirmed == zip->count && field(record, 10, 2) == zip->count &&
            field(record, 12, 4) == zip->offset - record.length - zip->directory_offset &&
            field(record, 16, 4) == zip->directory_offset && field(record, 20, 2) == 0) ||
           fail_malformed(error);
}

static bool skip_sizes(GoZip *zip, UNUSED View record, UNUSED Error *error)
{
    zip->place = AT_RECORD;
    return true;
}

static const struct RecordType {
    Place place;
    const char *signature;
    size_t size, lengths_at, length_count; /* of the fixed part; of the parts that follow it */
    bool (*read)(GoZip *zip, View record, Error *error);
} RECORD_TYPES[] = {
    {AT_RECORD, "PK\3\4", 30, 26, 2, read_file_header},
    {AT_RECORD, "PK\1\2", 46, 28, 3, read_directory_entry},
    {AT_RECORD, "PK\5\6", 22, 0, 0, read_end},
    {AT_SIZES, "PK\7\10", 16, 0, 0, skip_sizes},
    {AT_SIZES, "", 12, 0, 0, skip_sizes},
};

/* Whether the record has `size` bytes now. */
static bool gather(GoZip *zip, View *input, size_t size)
{
    View part = view_first(*input, size - MIN(size, buffer_length(&zip->record)));
    buffer_add(&zip->record, part);
    zip->offset += part.length;
    *input = view_after(*input, part.length);
    return buffer_length(&zip->record) >= size;
}

static bool take_record(GoZip *zip, View *input, Error *error)
{
    if (!gather(zip, input, 4))
        return true;
    for (const struct RecordType *type = RECORD_TYPES; type < RECORD_TYPES + COUNT(RECORD_TYPES);
         type++) {
        if (type->place != zip->place ||
            !view_starts_with(buffer_view(&zip->record), view_of(type->signature)))
            continue;
        size_t size = type->size;
        if (!gather(zip, input, size))
            return true;
        for (size_t i = 0; i < type->length_count; i++)
            size += field(buffer_view(&zip->record), type->lengths_at + 2 * i, 2);
        if (!gather(zip, input, size))
            return true;
        bool is_sound = type->read(zip, buffer_view(&zip->record), error);
        buffer_truncate(&zip->record, 0);
        return is_sound;
    }
    return fail_malformed(error);
}

static bool take_contents(GoZip *zip, View *input, Error *error)
{
    File *file = &zip->files[zip->count - 1];
    char room[16 * KIB];
    View contents = view_first(*input, zip->stored_size - file->size);
    size_t taken = contents.length;
    bool is_whole = file->size + taken == zip->stored_size;
    if (file->method == DEFLATED) {
        z_stream *inflater = &zip->inflater;
        View packed = view_first(*input, FILTER_STEP);
        inflater->next_in = (const Bytef *)packed.data;
        inflater->avail_in = (uInt)packed.length;
        inflater->next_out = (Bytef *)room;
        inflater->avail_out = sizeof room;
        int status = inflate(inflater, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return fail_malformed(error);
        contents = (View){room, sizeof room - inflater->avail_out};
        taken = packed.length - inflater->avail_in;
        is_whole = status == Z_STREAM_END;
    }
    EVP_DigestUpdate(zip->hash, contents.data, contents.length);
    file->size += contents.length;
    file->packed_size += taken;
    zip->unpacked += contents.length;
    zip->offset += taken;
    *input = view_after(*input, taken);
    if (is_whole)
        end_file(zip);
    return true;
}

bool go_zip_take(GoZip *zip, View *input, Error *error)
{
    uint64_t enough = zip->unpacked + 4 * FILTER_STEP;
    while (input->length > 0 && zip->unpacked < enough) {
        if (!(zip->place == AT_CONTENTS ? take_contents : take_record)(zip, input, error))
            return false;
        if (MAX(zip->offset, zip->unpacked) > GO_ZIP_SIZE_LIMIT)
            return fail(error, "its zip holds more than the limit of %zu MiB",
                        GO_ZIP_SIZE_LIMIT / MIB);
    }
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return compare_bytes(((const File *)left)->name, ((const File *)right)->name);
}

bool go_zip_finish(GoZip *zip, uint8_t digest[GO_HASH_SIZE], Error *error)
{
    if (zip->place != AT_END || buffer_length(&zip->record) > 0)
        return fail_malformed(error);
    if (zip->count > 0)
        qsort(zip->files, zip->count, sizeof(File), compare_names);
    EVP_DigestInit_ex(zip->hash, EVP_sha256(), NULL);
    for (size_t i = 0; i < zip->count; i++)
        add_to_summary(zip->hash, zip->files[i].name, zip->files[i].digest);
    return EVP_DigestFinal_ex(zip->hash, digest, NULL) ||
           fail(error, "this host cannot compute SHA-256");
}

GoZip *go_zip_new(void)
{
    GoZip *zip = NEW(GoZip);
    zip->hash = allocated(EVP_MD_CTX_new());
    return allocated(inflateInit2(&zip->inflater, -MAX_WBITS) == Z_OK ? zip : NULL);
}

void go_zip_free(GoZip *zip)
{
    if (!zip)
        return;
    inflateEnd(&zip->inflater);
    EVP_MD_CTX_free(zip->hash);
    buffer_free(&zip->record);
    arena_free(&zip->names);
    free(zip->files);
    free(zip);
}
