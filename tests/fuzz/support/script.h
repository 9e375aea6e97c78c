/*
 * An input as a script for the stage. Each section is a step: a letter from the table in script.c,
 * its arguments of one byte each, and bytes to send. A number is written as a digit. A peer is `g`
 * for the newest guest and `h`, `i`... for earlier ones, and likewise `o`, `p`... for origins.
 *
 *     c0                      a guest connects to the first place
 *     ~~
 *     sgGET /v1/ HTTP/1.1...  it sends a request
 *     ~~
 *     soHTTP/1.1 200 OK...    the origin answers
 */
#pragma once

#include "base/view.h"

/* With `http2`, that is what guests speak and origins prefer, until the script says otherwise. */
void script_play(View script, bool http2);
