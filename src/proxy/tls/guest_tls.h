/* TLS towards the guest, under a certificate that is signed on demand for the name that it asks. */
#pragma once

#include "proxy/tls/authority.h"

typedef struct GuestTls GuestTls;

/* Keeps a copy of what authority_export wrote. The work waits for the first connection. */
GuestTls *guest_tls_create(View authority);

/* `destination` names the certificate for a client that sends no name. It is borrowed. */
SSL *guest_tls_new(GuestTls *tls, const Host *destination);

/* Leaves `name` as it is if the client sent none. */
void guest_tls_server_name(const SSL *connection, Host *name);
