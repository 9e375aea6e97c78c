/* The parts of Signature V4's canonical request, as the server will make them from the request. */
#pragma once

#include "proxy/http/message.h"

/* S3 reads a path as it stands. The other services resolve it, and escape its escapes again. */
void canonical_s3_path(View path, Buffer *out);
void canonical_path(View path, Buffer *out);

void canonical_query(View query, Buffer *out);

/*
 * Covers Host, every X-Amz- header, and those of `asked` ("a;b") that the head has. Adds a line for
 * each to `lines`, and the list of them to `names`.
 */
void canonical_headers(const Head *head, View asked, Buffer *lines, Buffer *names);
