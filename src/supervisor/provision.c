#include "supervisor/provision.h"

#include <glob.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "policy/registries/kind.h"
#include "supervisor/provision/apt.h"
#include "supervisor/provision/java_store.h"

#define GUEST_AUTHORITY "/etc/weir/ca.pem"
#define GUEST_JAVA_STORE "/etc/weir/cacerts"

/* An image may have its own. */
static const char *const USUAL_VARIABLES[] = {
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    ("HOME=" GUEST_HOME),
    "USER=root",
    "LOGNAME=root",
    "LANG=C.UTF-8",
    /* Debian's pip guards the system's Python, which here is thrown away. */
    "PIP_BREAK_SYSTEM_PACKAGES=1",
    /* Files in a share all belong to its owner, and tar run by root would try to give them away. */
    "TAR_OPTIONS=--no-same-owner",
    NULL,
};

static const char *const TRUST_VARIABLES[] = {
    /* Node adds this file to its own roots, and parses it at every start. */
    "NODE_EXTRA_CA_CERTS=" GUEST_AUTHORITY,
    /* These replace a client's roots. */
    "SSL_CERT_FILE=" GUEST_BUNDLE,
    "PIP_CERT=" GUEST_BUNDLE,
    "REQUESTS_CA_BUNDLE=" GUEST_BUNDLE,
    "CURL_CA_BUNDLE=" GUEST_BUNDLE,
    "GIT_SSL_CAINFO=" GUEST_BUNDLE,
    "CARGO_HTTP_CAINFO=" GUEST_BUNDLE,
    "DENO_CERT=" GUEST_BUNDLE,
    "AWS_CA_BUNDLE=" GUEST_BUNDLE,
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=" GUEST_BUNDLE,
    NULL,
};

GuestFile *guest_setup_find(const GuestSetup *setup, const char *path)
{
    for (size_t i = 0; i < setup->file_count; i++)
        if (strcmp(setup->files[i].path, path) == 0)
            return &setup->files[i];
    return NULL;
}

/* Added if it is new. The result lasts until the next call. */
static GuestFile *guest_setup_file(GuestSetup *setup, const char *path)
{
    GuestFile *file = guest_setup_find(setup, path);
    if (file)
        return file;
    file = APPEND(setup->files, setup->file_count);
    file->path = string_copy(view_of(path));
    return file;
}

void guest_setup_free(GuestSetup *setup)
{
    for (size_t i = 0; i < setup->file_count; i++) {
        free(setup->files[i].path);
        buffer_free(&setup->files[i].contents);
    }
    free(setup->files);
    environment_free(&setup->environment);
}

static Buffer *file_at(GuestSetup *setup, const char *path)
{
    return &guest_setup_file(setup, path)->contents;
}

static void link_java_store(GuestSetup *setup, const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    GuestFile *link = guest_setup_file(setup, path);
    if (!link->flags)
        buffer_add(&link->contents, VIEW(GUEST_JAVA_STORE));
    link->flags = FILE_LINK | FILE_OPTIONAL;
}

static void link_image_java_store(const Image *image, GuestSetup *setup)
{
    for (char *const *variable = image->environment; *variable; variable++) {
        View text = view_of(*variable); /* Any other place might be a folder of the host's. */
        if (view_contains(text, VIEW("..")) || !(view_starts_with(text, VIEW("JAVA_HOME=/usr/")) ||
                                                 view_starts_with(text, VIEW("JAVA_HOME=/opt/"))))
            continue;
        AUTO_FREE char *folder = string_format("%s/lib/security", strchr(*variable, '/'));
        link_java_store(setup, folder, "jssecacerts");
    }
}

/*
 * JAVA_TOOL_OPTIONS would print a line at every start. Debian's runtimes share one store, and a
 * runtime that brings its own prefers a jssecacerts beside it.
 */
static void set_up_java(View bundle, const Image *image, GuestSetup *setup)
{
    java_store_write(bundle, file_at(setup, GUEST_JAVA_STORE));
    link_java_store(setup, "/etc/ssl/certs/java", "cacerts");
    if (image) {
        link_image_java_store(image, setup);
        return;
    }
    glob_t found = {0};
    glob("/usr/lib/jvm/*/{,jre/}lib/security", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *folder = realpath(found.gl_pathv[i], NULL);
        if (folder && view_starts_with(view_of(folder), VIEW("/usr/")))
            link_java_store(setup, folder, "jssecacerts");
    }
    globfree(&found);
}

/* A client that is given the folder, and not the bundle, looks a root up by its subject's hash. */
static void link_by_hash(View authority, GuestSetup *setup)
{
    BIO *text = allocated(BIO_new_mem_buf(authority.data, (int)authority.length));
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
    BIO_free(text);
    if (!certificate)
        return;
    AUTO_FREE char *path =
        string_format("/etc/ssl/certs/%08lx.0", X509_subject_name_hash(certificate));
    X509_free(certificate);
    GuestFile *link = guest_setup_file(setup, path);
    buffer_add(&link->contents, VIEW(GUEST_AUTHORITY));
    link->flags = FILE_LINK | FILE_OPTIONAL;
}

/* The public roots stay, for hosts whose TLS is passed through. */
static void set_up_trust(View authority, const Image *image, GuestSetup *setup)
{
    Buffer bundle = {0};
    buffer_grow(&bundle, 512 * KIB); /* so that it never moves; pages left untouched are free */
    Error ignored;
    if (file_read("/etc/ssl/certs/ca-certificates.crt", 4 * MIB, &bundle, &ignored))
        buffer_add_byte(&bundle, '\n');
    else
        buffer_truncate(&bundle, 0);
    buffer_add(&bundle, authority);

    buffer_add(file_at(setup, GUEST_AUTHORITY), authority);
    *file_at(setup, GUEST_BUNDLE) = bundle;
    link_by_hash(authority, setup);
    set_up_java(buffer_view(&bundle), image, setup);

    /* update-ca-certificates rebuilds the bundle, and keeps what it finds here. */
    GuestFile *local = guest_setup_file(setup, "/usr/local/share/ca-certificates/weir.crt");
    buffer_add(&local->contents, authority);
    local->flags = FILE_OPTIONAL;
}

typedef struct {
    ClientSetup interface;
    GuestSetup *guest;
} Clients;

static Buffer *client_file(ClientSetup *setup, const char *path)
{
    return file_at(CONTAINER_OF(setup, Clients, interface)->guest, path);
}

static void client_variable(ClientSetup *setup, const char *name, const char *value)
{
    environment_set(&CONTAINER_OF(setup, Clients, interface)->guest->environment, name, value);
}

/* apt's suites and keys are read from the host or the image, which policy code cannot do. */
static void set_up_apt(const Image *image, const char *url, GuestSetup *setup)
{
    static const char *const STOCK_SOURCES[] = {"/etc/apt/sources.list",
                                                "/etc/apt/sources.list.d/debian.sources",
                                                "/etc/apt/sources.list.d/ubuntu.sources"};
    Buffer *sources = file_at(setup, "/etc/apt/sources.list.d/weir.sources");
    if (!image) {
        provision_apt_sources("/etc", url, sources);
        return;
    }
    provision_apt_image_sources(image->root, url, sources);
    /* They would be refused, or else repeat the policy's. */
    for (size_t i = 0; i < COUNT(STOCK_SOURCES); i++)
        guest_setup_file(setup, STOCK_SOURCES[i])->flags = FILE_GONE;
}

static void set_up_clients(const Provision *provision,
                           const Registry *(*list)(const Policy *, size_t *),
                           const RegistryKind *kind, GuestSetup *setup)
{
    Clients clients = {{client_file, client_variable}, setup};
    size_t count, seen = 0;
    const Registry *registries = list(provision->policy, &count);
    for (size_t i = 0; i < count; i++) {
        if (registries[i].kind != kind)
            continue;
        if (kind->set_up_client)
            kind->set_up_client(&registries[i], seen++ == 0, &clients.interface);
        if (kind->ecosystem == &DEB_PACKAGES)
            set_up_apt(provision->image, registries[i].at.urls[SITE_URL], setup);
    }
}

void provision_guest(const Provision *provision, GuestSetup *setup)
{
    environment_set_all(&setup->environment, USUAL_VARIABLES);
    if (provision->image)
        environment_set_all(&setup->environment,
                            (const char *const *)provision->image->environment);
    environment_set_all(&setup->environment, TRUST_VARIABLES);
    /* A company's own roots go in too, for its hosts whose TLS is passed through. */
    AUTO_BUFFER Buffer authorities = {0};
    buffer_add(&authorities, provision->authority);
    buffer_add(&authorities, policy_upstream_authorities(provision->policy));
    set_up_trust(buffer_view(&authorities), provision->image, setup);
    for (const RegistryKind *const *kind = REGISTRY_KINDS; *kind; kind++) {
        set_up_clients(provision, policy_registries, *kind, setup);
        set_up_clients(provision, policy_observed_registries, *kind, setup);
    }
    environment_set_all(&setup->environment, provision->placeholders);
    for (size_t i = 0; i < setup->file_count; i++) {
        View contents = buffer_view(&setup->files[i].contents);
        setup->files[i].digest =
            (uint32_t)crc32_z(0, (const Bytef *)contents.data, contents.length);
    }
}
