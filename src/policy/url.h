/* http and https URLs. Messages never quote one, since it may hold a password. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "policy/host.h"

typedef struct {
    bool secure;
    bool has_userinfo; /* which is not kept */
    Host host;
    uint16_t port;    /* the scheme's own where none is written */
    View path, query; /* into the text; without the '?' and any fragment; either may be empty */
} Url;

bool url_parse(View text, Url *url, Error *error) MUST_USE;

/* Adds the normal form of the scheme, host, port and path. */
void url_format(const Url *url, Buffer *out);

/* For a URL or its path. */
View without_final_slash(View text);
