/* Records in words, for a terminal. All text from a record is made printable on the way. */
#pragma once

#include "audit/match.h"

/* One line, with no line end; for a command's output and a model's calls, one more for each. */
void describe_record(const Match *match, Buffer *out);

/* The parts of that line: a word for its kind, and what it says without its time and its owner. */
View describe_label(const Match *match);
void describe_content(const Match *match, Buffer *out);

/* What to put behind a request's line, once its response is known. */
void describe_response(const Match *response, Buffer *out);

/* Its id, its name and the beginning of its arguments. */
void describe_call(const ToolCall *call, Buffer *out);

/* The record's sandbox and date. */
void describe_heading(const Match *match, Buffer *out);

/* Whether it tells a reader nothing, as a seal does. */
bool describe_is_routine(const Match *match);
