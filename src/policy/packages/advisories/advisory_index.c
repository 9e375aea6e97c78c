#include "policy/packages/advisories/advisory_index.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/memory.h"

#define INDEX_LIMIT GIB

typedef struct {
    Grade grade;
    char name[];
} Rating;

static void write_word(Buffer *out, View word)
{
    word = view_first(word, WORD_LIMIT);
    wire_u8(out, (uint8_t)word.length);
    buffer_add(out, word);
}

void span_write(Buffer *out, Span span)
{
    wire_u8(out, span.kind);
    write_word(out, span.first);
    if (span.kind >= SPAN_BEFORE)
        write_word(out, span.last);
}

bool span_read(Cursor *cursor, Span *span)
{
    *span = (Span){.kind = cursor_u8(cursor)};
    if (span->kind != SPANS_END)
        span->first = cursor_word(cursor);
    if (span->kind >= SPAN_BEFORE)
        span->last = cursor_word(cursor);
    return span->kind != SPANS_END && !cursor->failed;
}

bool span_holds(Span span, const VersionOrder *order, View version)
{
    if (span.kind == SPAN_ONE)
        return order->is_valid(span.first) && order->compare(version, span.first) == 0;
    if (span.first.length > 0 && order->compare(version, span.first) < 0)
        return false;
    if (span.kind == SPAN_ONWARD)
        return true;
    int place = order->compare(version, span.last);
    return place < 0 || (place == 0 && span.kind == SPAN_THROUGH);
}

static uint32_t checksum(View bytes)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.length);
}

uint32_t advisory_key_hash(View key)
{
    return checksum(key);
}

bool advisory_index_is_intact(View index)
{
    if (index.length < INDEX_TRAILER_SIZE)
        return false;
    Cursor cursor = cursor_over(index);
    uint32_t actual = checksum(cursor_bytes(&cursor, index.length - sizeof actual));
    return cursor_u32(&cursor) == actual;
}

void advisory_index_rate(AdvisoryIndex *index, const AdvisoryRecord *record)
{
    if (record->grade == GRADE_UNRATED || record->grade == GRADE_MALWARE)
        return;
    for (const View *name = record->names; name < record->names + record->name_count; name++) {
        Rating *rating = table_get(&index->ratings, *name);
        if (!rating) {
            rating = allocate(1, sizeof *rating + name->length);
            memcpy(rating->name, name->data, name->length);
            table_put(&index->ratings, (View){rating->name, name->length}, rating);
        }
        rating->grade = MAX(rating->grade, record->grade);
    }
}

/* Nearly all records are of malware, which cannot be ignored and whose summaries say only that. */
static void write_record(AdvisoryIndex *index, AdvisoryRecord *record)
{
    bool is_malware = record->grade == GRADE_MALWARE;
    size_t alias_count = is_malware ? 0 : record->name_count - 1;
    record->offset = (uint32_t)buffer_length(&index->bytes);
    record->is_written = true;
    if (record->grade == GRADE_UNRATED)
        *APPEND(index->unrated, index->unrated_count) = record->offset;
    wire_u8(&index->bytes, record->grade);
    write_word(&index->bytes, record->names[0]);
    write_word(&index->bytes, is_malware ? (View){0} : record->summary);
    wire_u8(&index->bytes, (uint8_t)alias_count);
    for (size_t i = 1; i <= alias_count; i++)
        write_word(&index->bytes, record->names[i]);
}

bool advisory_index_add(AdvisoryIndex *index, AdvisoryRecord *record, AdvisoryEntry entry,
                        Error *error)
{
    Buffer *out = &index->bytes;
    if (buffer_length(out) + entry.spans.length > INDEX_LIMIT)
        return fail(error, "the index of advisories has passed its limit of 1 GiB");
    if (!record->is_written)
        write_record(index, record);
    View key = view_of(entry.package->key);
    *APPEND(index->slots, index->slot_count) =
        (uint64_t)advisory_key_hash(key) << 32 | buffer_length(out);
    write_word(out, view_of(entry.package->ecosystem->type));
    write_word(out, key);
    wire_u32(out, record->offset);
    wire_u8(out, entry.grade);
    wire_u8(out, entry.is_guessed);
    buffer_add(out, entry.spans);
    wire_u8(out, SPANS_END);
    return true;
}

static Grade rating_of(const AdvisoryIndex *index, View name)
{
    const Rating *rating = table_get(&index->ratings, name);
    return rating ? rating->grade : GRADE_UNRATED;
}

static void borrow_rating(AdvisoryIndex *index, uint32_t offset)
{
    Cursor record = cursor_over(view_after(buffer_view(&index->bytes), offset + sizeof(Grade)));
    Grade grade = rating_of(index, cursor_word(&record));
    cursor_word(&record);
    for (int left = cursor_u8(&record); left > 0; left--) {
        Grade other = rating_of(index, cursor_word(&record));
        grade = MAX(grade, other);
    }
    index->bytes.storage[offset] = (char)grade;
}

static int by_number(const void *a, const void *b)
{
    const uint64_t *first = a, *second = b;
    return (*first > *second) - (*first < *second);
}

View advisory_index_finish(AdvisoryIndex *index)
{
    for (size_t i = 0; i < index->unrated_count; i++)
        borrow_rating(index, index->unrated[i]);
    if (index->slot_count > 1)
        qsort(index->slots, index->slot_count, sizeof *index->slots, by_number);
    for (size_t i = 0; i < index->slot_count; i++)
        wire_u64(&index->bytes, index->slots[i]);
    wire_u32(&index->bytes, (uint32_t)index->slot_count);
    wire_u32(&index->bytes, checksum(buffer_view(&index->bytes)));
    return buffer_view(&index->bytes);
}

void advisory_index_free(AdvisoryIndex *index)
{
    table_free_values(&index->ratings);
    buffer_free(&index->bytes);
    free(index->slots);
    free(index->unrated);
    *index = (AdvisoryIndex){0};
}
