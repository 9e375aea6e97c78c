/* The server name in a TLS ClientHello, for connections that are passed through unopened. */
#pragma once

#include "policy/host.h"

typedef enum { HELLO_WHOLE, HELLO_PARTIAL, HELLO_MALFORMED } HelloStatus;

/* `bytes` is the connection from its start. The name's length is 0 if the hello has none. */
HelloStatus client_hello_read(View bytes, Host *server_name) MUST_USE;
