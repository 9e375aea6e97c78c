#include "supervisor/commands/transcript.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "supervisor/commands.h"
#include "trace/record.h"

#define RECORD_SIZE (32 * KIB)

/* One record's worth. */
typedef struct Piece {
    TAILQ_ENTRY(Piece) link;
    Output output;
    Buffer bytes;
} Piece;

typedef TAILQ_HEAD(Pieces, Piece) Pieces;

/* One output on its way in. It holds back its last word, which may be the start of a secret. */
typedef struct {
    Redaction redaction;
    Output output;
    Pieces *gathering;
    bool has_filled_a_record;
} Inlet;

struct Transcript {
    uint64_t command;
    Inlet inlets[OUTPUT_COUNT];
    Pieces gathering; /* at most one for each output, in the order of their first bytes */
    Pieces tail;
    uint64_t limit, recorded, tail_length, omitted;
};

static Piece *add_piece(Pieces *pieces, Output output)
{
    Piece *piece = NEW(Piece);
    piece->output = output;
    TAILQ_INSERT_TAIL(pieces, piece, link);
    return piece;
}

static void drop_piece(Pieces *pieces, Piece *piece)
{
    TAILQ_REMOVE(pieces, piece, link);
    buffer_free(&piece->bytes);
    free(piece);
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Without a last UTF-8 character that lacks some of its bytes, so that records hold whole ones. */
static View whole_characters(View bytes)
{
    for (size_t have = 1; have <= MIN(bytes.length, 3); have++) {
        uint8_t byte = (uint8_t)bytes.data[bytes.length - have];
        if (is_continuation((char)byte))
            continue;
        size_t needs = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        return have < needs ? view_first(bytes, bytes.length - have) : bytes;
    }
    return bytes;
}

static void write_record(Transcript *transcript, Output output, View bytes, Buffer *batch)
{
    Record record = record_begin(batch, RECORD_COMMAND_OUTPUT);
    record_number(&record, FIELD_COMMAND, transcript->command);
    record_text(&record, FIELD_STREAM, view_of(STREAM_NAMES[output]));
    record_text(&record, FIELD_OUTPUT, bytes);
    if (transcript->omitted > 0)
        record_number(&record, FIELD_OMITTED, transcript->omitted);
    record_end(&record);
    transcript->recorded += bytes.length;
    transcript->omitted = 0;
}

/* The last piece stays even if it is empty, to carry the count of what was omitted. */
static void trim_tail(Transcript *transcript)
{
    uint64_t room = transcript->limit - transcript->recorded;
    while (transcript->tail_length > room) {
        Piece *oldest = TAILQ_FIRST(&transcript->tail);
        View bytes = buffer_view(&oldest->bytes);
        size_t count = MIN(bytes.length, transcript->tail_length - room);
        for (int i = 0; i < 3 && count < bytes.length && is_continuation(bytes.data[count]); i++)
            count++;
        buffer_consume(&oldest->bytes, count);
        transcript->tail_length -= count;
        transcript->omitted += count;
        if (count == bytes.length && TAILQ_NEXT(oldest, link))
            drop_piece(&transcript->tail, oldest);
    }
}

static void keep(Transcript *transcript, Output output, View bytes, Buffer *batch)
{
    if (TAILQ_EMPTY(&transcript->tail)) {
        uint64_t room = transcript->limit / 2 - transcript->recorded;
        View head = bytes.length <= room ? bytes : whole_characters(view_first(bytes, room));
        if (head.length > 0)
            write_record(transcript, output, head, batch);
        bytes = view_after(bytes, head.length);
    }
    if (bytes.length == 0)
        return;
    buffer_add(&add_piece(&transcript->tail, output)->bytes, bytes);
    transcript->tail_length += bytes.length;
    trim_tail(transcript);
}

static void flush(Transcript *transcript, bool everything, Buffer *batch)
{
    for (Piece *piece = TAILQ_FIRST(&transcript->gathering), *next; piece; piece = next) {
        next = TAILQ_NEXT(piece, link);
        View bytes = buffer_view(&piece->bytes);
        if (!everything)
            bytes = whole_characters(bytes);
        keep(transcript, piece->output, bytes, batch);
        buffer_consume(&piece->bytes, bytes.length);
        if (buffer_length(&piece->bytes) == 0)
            drop_piece(&transcript->gathering, piece);
    }
}

static void gather(void *context, View bytes)
{
    Inlet *inlet = context;
    Piece *piece = TAILQ_FIRST(inlet->gathering);
    while (piece && piece->output != inlet->output)
        piece = TAILQ_NEXT(piece, link);
    if (!piece)
        piece = add_piece(inlet->gathering, inlet->output);
    buffer_add(&piece->bytes, bytes);
    inlet->has_filled_a_record = buffer_length(&piece->bytes) >= RECORD_SIZE;
}

Transcript *transcript_new(uint64_t command, uint64_t limit, const Redactor *redactor)
{
    Transcript *transcript = NEW(Transcript);
    *transcript = (Transcript){.command = command, .limit = limit};
    TAILQ_INIT(&transcript->gathering);
    TAILQ_INIT(&transcript->tail);
    for (Output output = 0; output < OUTPUT_COUNT; output++) {
        Inlet *inlet = &transcript->inlets[output];
        *inlet = (Inlet){
            .redaction = {.redactor = redactor, .send = gather, .context = inlet},
            .output = output,
            .gathering = &transcript->gathering,
        };
    }
    return transcript;
}

static void drop_all(Pieces *pieces)
{
    for (Piece *piece = TAILQ_FIRST(pieces), *next; piece; piece = next) {
        next = TAILQ_NEXT(piece, link);
        drop_piece(pieces, piece);
    }
}

void transcript_free(Transcript *transcript)
{
    for (Output output = 0; output < OUTPUT_COUNT; output++)
        redaction_free(&transcript->inlets[output].redaction);
    drop_all(&transcript->gathering);
    drop_all(&transcript->tail);
    free(transcript);
}

void transcript_add(Transcript *transcript, Output output, View bytes, Buffer *batch)
{
    Inlet *inlet = &transcript->inlets[output];
    inlet->has_filled_a_record = false;
    redaction_take(&inlet->redaction, bytes);
    if (inlet->has_filled_a_record)
        flush(transcript, false, batch);
}

void transcript_flush(Transcript *transcript, Buffer *batch)
{
    flush(transcript, false, batch);
}

void transcript_finish(Transcript *transcript, Buffer *batch)
{
    for (Output output = 0; output < OUTPUT_COUNT; output++)
        redaction_flush(&transcript->inlets[output].redaction);
    flush(transcript, true, batch);
    Piece *piece;
    TAILQ_FOREACH (piece, &transcript->tail, link)
        write_record(transcript, piece->output, buffer_view(&piece->bytes), batch);
}
