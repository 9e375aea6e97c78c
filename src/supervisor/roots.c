#include "supervisor/roots.h"

#include <fcntl.h>
#include <openssl/x509.h>
#include <stdlib.h>

static const char *given_path(void)
{
    const char *given = getenv("SSL_CERT_FILE");
    return given && given[0] ? given : NULL;
}

const char *roots_path(void)
{
    return given_path() ?: X509_get_default_cert_file();
}

bool roots_open(int *fd, Error *error)
{
    *fd = open(roots_path(), O_RDONLY | O_CLOEXEC);
    return *fd >= 0 || !given_path() ||
           fail_errno(error, "cannot open %s, which SSL_CERT_FILE names", roots_path());
}
