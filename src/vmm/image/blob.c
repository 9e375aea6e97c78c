#include "vmm/image/blob.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 256 * KIB, REPORT_EVERY = 4 * MIB };

typedef struct {
    const Blob *blob;
    uint64_t done, total;
    char block[BLOCK_SIZE];
} Reader;

bool digest_parse(View text, Digest *digest)
{
    if (text.length != sizeof digest->text - 1 || !view_starts_with(text, VIEW(DIGEST_PREFIX)))
        return false;
    memcpy(digest->text, text.data, text.length);
    digest->text[text.length] = '\0';
    return strspn(digest_digits(digest), "0123456789abcdef") == 2 * (size_t)SHA256_DIGEST_LENGTH;
}

static Digest spell(const uint8_t sum[SHA256_DIGEST_LENGTH])
{
    Digest digest = {DIGEST_PREFIX};
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(digest.text + strlen(DIGEST_PREFIX) + 2 * i, 3, "%02x", sum[i]);
    return digest;
}

Digest digest_of(View bytes)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    return spell(allocated(SHA256((const uint8_t *)bytes.data, bytes.length, sum)));
}

static Reader *reader_new(const Blob *blob)
{
    Reader *reader = NEW(Reader);
    struct stat status;
    reader->blob = blob;
    reader->total = fstat(blob->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    lseek(blob->fd, 0, SEEK_SET); /* a pipe is at its start anyway */
    return reader;
}

static ssize_t read_block(Reader *reader)
{
    const Blob *blob = reader->blob;
    ssize_t count = TEMP_FAILURE_RETRY(read(blob->fd, reader->block, BLOCK_SIZE));
    uint64_t before = reader->done;
    reader->done += (uint64_t)MAX(count, 0);
    if (blob->progress.on_progress && reader->done / REPORT_EVERY > before / REPORT_EVERY)
        blob->progress.on_progress(blob->progress.context, blob->stage, reader->done,
                                   reader->total);
    return count;
}

bool blob_digest(const Blob *blob, Digest *digest, Error *error)
{
    AUTO_FREE Reader *reader = reader_new(blob);
    EVP_MD_CTX *hash = allocated(EVP_MD_CTX_new());
    ssize_t count = EVP_DigestInit(hash, EVP_sha256()) ? 1 : -1;
    while (count > 0 && (count = read_block(reader)) > 0)
        EVP_DigestUpdate(hash, reader->block, (size_t)count);
    uint8_t sum[SHA256_DIGEST_LENGTH];
    bool hashed = count == 0 && EVP_DigestFinal(hash, sum, NULL);
    if (hashed)
        *digest = spell(sum);
    else
        fail_errno(error, "cannot read it");
    EVP_MD_CTX_free(hash);
    return hashed;
}

static la_ssize_t on_read(struct archive *archive, void *context, const void **block)
{
    Reader *reader = context;
    *block = reader->block;
    ssize_t count = read_block(reader);
    if (count < 0)
        archive_set_error(archive, errno, "%s", strerror(errno));
    return count;
}

bool blob_extract(const Blob *blob, const ExtractSpec *spec, Error *error)
{
    AUTO_FREE Reader *reader = reader_new(blob);
    struct archive *archive = allocated(archive_read_new());
    archive_read_support_format_tar(archive);
    if (spec->kind != EXTRACT_COPY) {
        archive_read_support_filter_gzip(archive);
        archive_read_support_filter_xz(archive);
        archive_read_support_filter_zstd(archive);
    }
    bool extracted = archive_read_open(archive, reader, NULL, on_read, NULL) == ARCHIVE_OK
                         ? extract(archive, spec, error)
                         : fail(error,
                                "it is cut short, or no tar archive, plain or with gzip, xz or "
                                "zstd (%s)",
                                archive_error_string(archive) ?: "it is empty");
    archive_read_free(archive);
    /* Whoever writes a pipe has the archive's padding still to send. */
    while (extracted && read_block(reader) > 0)
        continue;
    return extracted;
}
