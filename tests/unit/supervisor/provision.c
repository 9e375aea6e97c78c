#include "supervisor/provision.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "supervisor/provision/apt.h"
#include "supervisor/provision/java_store.h"
#include "unit.h"

#define PEM(base64) "-----BEGIN CERTIFICATE-----\n" base64 "\n-----END CERTIFICATE-----\n"
#define AUTO_SETUP __attribute__((cleanup(guest_setup_free)))

static GuestSetup provision(const char *registries)
{
    AUTO_FREE char *text = string_format("{\"version\":1,\"registries\":[%s]}", registries);
    Error error;
    Policy *policy = policy_restore(view_of(text), &error);
    ck_assert_msg(policy, "%s", error.message);
    GuestSetup setup = {0};
    provision_guest(&(Provision){.policy = policy, .authority = VIEW(PEM("d2Vpcg=="))}, &setup);
    policy_free(policy);
    return setup;
}

static View contents(const GuestSetup *setup, const char *path)
{
    for (size_t i = 0; i < setup->file_count; i++)
        if (strcmp(setup->files[i].path, path) == 0)
            return buffer_view(&setup->files[i].contents);
    return VIEW("absent");
}

TEST(the_bundle_holds_the_public_roots_and_then_the_authority)
{
    AUTO_SETUP GuestSetup setup = provision("");
    AUTO_BUFFER Buffer roots = {0};
    const char *path = "/etc/ssl/certs/ca-certificates.crt";
    ck_assert(file_read(path, 4 * MIB, &roots, &(Error){0}));
    ck_assert(view_starts_with(contents(&setup, path), buffer_view(&roots)));
    ck_assert(view_ends_with(contents(&setup, path), VIEW("\n" PEM("d2Vpcg=="))));
    assert_view_eq(contents(&setup, "/root/.npmrc"), "absent");
}

TEST(clients_are_set_up_for_the_first_registry_of_their_kind)
{
    AUTO_SETUP GuestSetup setup =
        provision("{\"kind\":\"npm\",\"url\":\"https://a.test/npm/\"},"
                  "{\"kind\":\"npm\",\"url\":\"https://b.test/\"},"
                  "{\"kind\":\"pypi\",\"url\":\"http://c.test:81/simple\"},"
                  "{\"kind\":\"pypi\",\"url\":\"https://d.test/simple\"}");
    assert_view_eq(contents(&setup, "/root/.npmrc"), "registry=https://a.test/npm/\naudit=false\n");
    assert_view_eq(contents(&setup, "/etc/pip.conf"),
                   "[global]\nindex-url = http://c.test:81/simple\ntrusted-host = c.test:81\n");
}

TEST(a_java_store_holds_each_certificate_under_the_usual_password)
{
    AUTO_BUFFER Buffer store = {0};
    java_store_write(VIEW("# a comment\n" PEM("b25l") PEM("Zm91\r\ncg==") PEM("!") PEM("dGhyZWU=")),
                     &store);
    Cursor cursor = cursor_over(buffer_view(&store));
    ck_assert(cursor_u64(&cursor) == 0xfeedfeed00000002 && cursor_u32(&cursor) == 3);
    for (const char *const *der = (const char *[]){"one", "four", "three", NULL}; *der; der++) {
        ck_assert_uint_eq(cursor_u32(&cursor), 2);
        cursor_bytes(&cursor, cursor_u16(&cursor) + sizeof(uint64_t));
        assert_view_eq(cursor_bytes(&cursor, cursor_u16(&cursor)), "X.509");
        assert_view_eq(cursor_text(&cursor), *der);
    }
    AUTO_BUFFER Buffer signed_part = {0};
    buffer_add(&signed_part, VIEW("\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"));
    buffer_add(&signed_part,
               (View){buffer_data(&store), buffer_length(&store) - cursor.rest.length});
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA1((uint8_t *)buffer_data(&signed_part), buffer_length(&signed_part), digest);
    ck_assert(view_equals(cursor.rest, (View){(char *)digest, sizeof digest}));
}

#define URL "https://mirror.test/debian"
#define STANZA "Types: deb\nURIs: " URL "\nSuites: "

static const struct {
    const char *file, *text, *sources;
} APT[] = {
    {"sources.list", "# deb " URL " old main\ndeb " URL "/ stable main contrib # remark\r\n",
     STANZA "stable\nComponents: main contrib\n\n"},
    {"sources.list.d/a.list",
     "deb [ arch=amd64,i386 signed-by=/k.gpg ] https://me:pw@MIRROR.test/debian ./",
     STANZA "./\nSigned-By: /k.gpg\nArchitectures: amd64 i386\n\n"},
    {"sources.list.d/a.sources",
     "Types: deb\nURIs: https://other.test/\nSuites: no\n\n\n"
     "types: deb\n# remark\nURIs: https://other.test/\n " URL "\nSuites: a b\nX-Other: x\n y\n"
     "Signed-By:\n -----BEGIN\n .\n key\n",
     STANZA "a b\nSigned-By:\n -----BEGIN\n .\n key\n\n"},
    {"sources.list.d/a.sources", STANZA "off\nEnabled: no\n", STANZA "own\nComponents: main\n\n"},
    {"sources.list.d/a.list.save", "deb " URL " old main", STANZA "own\nComponents: main\n\n"},
    {"sources.list", "deb " URL "-more old main", STANZA "own\nComponents: main\n\n"},
};

TEST_ROWS(apt_gets_the_hosts_sources_for_the_url_or_else_its_release, COUNT(APT))
{
    char etc[] = "/tmp/weir-test-XXXXXX";
    Error error;
    ck_assert(mkdtemp(etc) && chdir(etc) == 0 && folder_make("apt/sources.list.d", 0700, &error));
    AUTO_FREE char *path = string_format("apt/%s", APT[row].file);
    ck_assert(file_write(path, view_of(APT[row].text), 0600, &error) &&
              file_write("os-release", VIEW("ID=x\nVERSION_CODENAME=own\n"), 0600, &error));
    AUTO_BUFFER Buffer sources = {0};
    provision_apt_sources(etc, URL, &sources);
    const char *made[] = {path, "os-release", "apt/sources.list.d", "apt", etc};
    for (size_t i = 0; i < COUNT(made); i++)
        remove(made[i]);
    assert_view_eq(buffer_view(&sources), APT[row].sources);
}

TEST_ROWS(an_image_gives_its_variables_and_its_release_but_leads_to_no_file_of_the_hosts, 2)
{
    char root[] = "/tmp/weir-test-XXXXXX", path[] = "PATH=/opt", bundle[] = "SSL_CERT_FILE=/own";
    Error error;
    ck_assert(mkdtemp(root) && chdir(root) == 0 && folder_make("etc", 0700, &error) &&
              file_write("release", VIEW("VERSION_CODENAME=own\n"), 0600, &error));
    AUTO_FREE char *on_the_host = string_format("%s/release", root);
    ck_assert_int_eq(symlink(row ? on_the_host : "/release", "etc/os-release"), 0);
    Policy *policy = policy_restore(
        VIEW("{\"version\":1,\"registries\":[{\"kind\":\"apt\",\"url\":\"" URL "\"}]}"), &error);
    ck_assert_msg(policy, "%s", error.message);
    Image image = {.root = root, .environment = (char *[]){path, bundle, NULL}};
    GuestSetup setup = {0};
    provision_guest(
        &(Provision){.policy = policy, .authority = VIEW(PEM("d2Vpcg==")), .image = &image},
        &setup);
    const char *made[] = {"etc/os-release", "release", "etc", root};
    for (size_t i = 0; i < COUNT(made); i++)
        remove(made[i]);

    AUTO_BUFFER Buffer variables = {0};
    for (const char *const *variable = environment_list(&setup.environment); *variable; variable++)
        buffer_format(&variables, "[%s]", *variable);
    assert_contains(buffer_string(&variables), "[PATH=/opt]");
    assert_contains(buffer_string(&variables), "[SSL_CERT_FILE=/etc/ssl/certs/");
    const GuestFile *sources = guest_setup_find(&setup, "/etc/apt/sources.list.d/weir.sources");
    bool names_the_release = view_contains(buffer_view(&sources->contents), VIEW("Suites: own\n"));
    ck_assert(names_the_release == !row);
    guest_setup_free(&setup);
    policy_free(policy);
}
