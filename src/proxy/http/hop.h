/* Takes out of a head all that belongs to one hop, so that a writer frames the message afresh. */
#pragma once

#include "proxy/http/message.h"

/*
 * Reads and removes Host, the framing and the fields of one hop, and checks a request's target.
 * Returns what is wrong with the message, or NULL.
 */
const char *head_settle(Head *head) MUST_USE;
void trailers_settle(Head *trailers);
