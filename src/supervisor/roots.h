/* The certificates that this host trusts: OpenSSL's bundle, or the one that SSL_CERT_FILE names. */
#pragma once

#include "base/error.h"

/* A host with no bundle gets -1, and still reaches plain HTTP, tunnels and `upstream.ca` hosts. */
bool roots_open(int *fd, Error *error) MUST_USE;

/* The file that it opens. */
const char *roots_path(void);
