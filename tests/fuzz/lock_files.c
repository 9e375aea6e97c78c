/*
 * What package rules read: a lock file or an SBOM and what it includes, as sections of a host; or,
 * by the first one's name, advisories or a Go module's zip.
 */
#include "base/memory.h"
#include "policy/packages/advisories/osv.h"
#include "policy/packages/locks/go_hash.h"
#include "policy/packages/locks/inventory.h"
#include "support/fuzz.h"
#include "support/host.h"

/* The sidecar's copy lists the same. */
static void check_export(const Inventory *inventory)
{
    AUTO_BUFFER Buffer text = {0}, again = {0};
    inventory_export(inventory, &text);
    Inventory *copy = inventory_new();
    REQUIRE(inventory_import(copy, buffer_view(&text), &(Error){0}));
    inventory_export(copy, &again);
    REQUIRE(view_equals(buffer_view(&text), buffer_view(&again)));
    inventory_free(copy);
}

static void read_lock_file(View name, View host)
{
    AUTO_FREE char *path = string_copy(name);
    Inventory *inventory = inventory_new();
    if (path[0] == '/' && inventory_read(inventory, path, fuzz_host(host), &(Error){0}))
        check_export(inventory);
    inventory_free(inventory);
}

static void look_up(const Advisories *advisories, View purl)
{
    static const AdvisoryRule RULE = {.least = SEVERITY_LOW};
    Package package;
    Advisory found;
    if (package_parse_purl(purl, &package, &(Error){0}) &&
        advisories_find(advisories, &RULE, &package, &found))
        REQUIRE(advisories_mention(advisories, &RULE, &package));
}

/* Records, and then a section of purls. */
static void read_advisories(View input)
{
    OsvReader reader = {0};
    if (osv_read(&reader, fuzz_section(&input), &(Error){0})) {
        View index = advisory_index_finish(&reader.index);
        REQUIRE(advisory_index_is_intact(index));
        Advisories *advisories = advisories_open(index, &(Error){0});
        REQUIRE(advisories);
        for (View purl; view_next(&input, '\n', &purl);)
            look_up(advisories, purl);
        advisories_close(advisories);
    }
    osv_reader_free(&reader);
}

static bool take_zip(void *zip, View piece)
{
    while (piece.length > 0)
        if (!go_zip_take(zip, &piece, &(Error){0}))
            return false;
    return true;
}

static bool hash_zip(View bytes, size_t piece, uint8_t digest[GO_HASH_SIZE])
{
    GoZip *zip = go_zip_new();
    bool is_hashed =
        fuzz_in_pieces(bytes, piece, take_zip, zip) && go_zip_finish(zip, digest, &(Error){0});
    go_zip_free(zip);
    return is_hashed;
}

static void read_zip(View bytes)
{
    uint8_t whole[GO_HASH_SIZE] = {0}, split[GO_HASH_SIZE] = {0};
    REQUIRE(hash_zip(bytes, 0, whole) == hash_zip(bytes, 1 + bytes.length % 13, split));
    REQUIRE(memcmp(whole, split, sizeof whole) == 0);
}

void fuzz(View input)
{
    View name, rest;
    view_cut(input, '\n', &name, &rest);
    if (view_equals(name, VIEW("advisories")))
        read_advisories(rest);
    else if (view_equals(name, VIEW("zip")))
        read_zip(rest);
    else
        read_lock_file(name, input);
}
