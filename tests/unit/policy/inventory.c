#include "policy/packages/locks/inventory.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "policy/packages/purl.h"
#include "unit.h"

/* Of the text "good", but for the last. */
#define SHA1 "sha1-/BkxjdExKM4UNE0GZRCpgiacJBs="
#define SHA512                                           \
    "sha512-ECWb/hpBBY5GcdBaO5Yrd0xLFpRrQEC8BVBZ0YWdXxX" \
    "sTX8Byj91YWMtAK3WEi0zcCKhURdOW5zr9DAlS46fpw=="
#define SHA256 "sha256-dw5gdiTWiSZcpsRIhNCAfZsFTSPEc8EGxyvp3gi3N2w="
#define HEX "770e607624d689265ca6c44884d0807d9b054d23c473c106c72be9de08b7376c"
#define H1_MOD "XdJonomvihOYpB4rz6OYnivafp/ZxNSi9O+6sp8rG8k="
#define HEX_OF_EVIL "b5c1fb2efc6d6b4674c2fdcc48ce01b43a3b7c03763c0c3355de0099ee0f8c73"

static struct {
    const char *path;
    View text;
} files[8];
static size_t file_count;

static void save(const char *path, View text)
{
    files[file_count].path = path;
    files[file_count++].text = text;
}

static bool read_file(const char *path, Buffer *out, Error *error)
{
    for (size_t i = file_count; i-- > 0;)
        if (strcmp(files[i].path, path) == 0) {
            buffer_add(out, files[i].text);
            return true;
        }
    return (fail)(error, "cannot open %s", path);
}

static const Surroundings MADE_UP = {.read_file = read_file};

/* As a sidecar gets it. Lasts until the next call. */
static const Inventory *load(const char *path, View text)
{
    static Inventory *imported;
    inventory_free(imported);
    save(path, text);
    Inventory *read = inventory_new();
    Error error;
    ck_assert_msg(inventory_read(read, path, &MADE_UP, &error), "%s", error.message);
    AUTO_BUFFER Buffer exported = {0};
    inventory_export(read, &exported);
    inventory_free(read);
    imported = inventory_new();
    ck_assert_msg(inventory_import(imported, buffer_view(&exported), &error), "%s", error.message);
    return imported;
}

static void assert_exports(const Inventory *inventory, const char *expected)
{
    AUTO_BUFFER Buffer exported = {0};
    inventory_export(inventory, &exported);
    ck_assert_str_eq(buffer_string(&exported), expected);
}

/* A purl whose subpath is Package.file. */
static Package package_of(const char *text)
{
    Package package;
    Purl purl;
    Error error;
    ck_assert_msg(package_parse_purl(view_of(text), &package, &error), "%s", error.message);
    ck_assert(purl_split(view_of(text), &purl) && package_set_file(&package, purl.subpath));
    return package;
}

static const char *fate(const Inventory *inventory, const char *purl, const char *contents)
{
    Package package = package_of(purl);
    if (!inventory_lists(inventory, &package))
        return "unlisted";
    BodyFilter *filter = inventory_check_digest(inventory, &package);
    if (!filter)
        return "unchecked";
    Buffer out = {0};
    Error error;
    bool passes = true;
    for (const char *byte = contents; passes && *byte; byte++)
        passes = filter->take(filter, &(View){byte, 1}, &out, &error);
    passes = passes && filter->finish(filter, &out, &error);
    filter->free(filter);
    ck_assert_uint_eq(buffer_length(&out), 0);
    return passes ? "matches" : "differs";
}

#define BOM(components) "{\"bomFormat\": \"CycloneDX\",\n\"components\": [" components "]}"
#define HASH(algorithm, hex) "{\"alg\": \"" algorithm "\", \"content\": \"" hex "\"}"
#define HASHED(purl, hex) "{\"purl\": \"" purl "\", \"hashes\": [" HASH("SHA-256", hex) "]}"
#define BARE(purl) "{\"purl\": \"" purl "\"}"
#define NPM(packages) "{\"lockfileVersion\": 3, \"packages\": {\n" packages "}}"
#define CRATES "registry+https://index.example/"

static const struct {
    const char *name, *other_name, *text, *listed;
} SAMPLES[] = {
    {"/p/package-lock.json", "/p/frozen.json",
     NPM("\"\": {\"name\": \"app\", \"version\": \"1.0.0\"},\n"
         "\"packages/web\": {\"name\": \"web\", \"version\": \"1.0.0\"},\n"
         "\"node_modules/web\": {\"resolved\": \"packages/web\", \"link\": true},\n"
         "\"node_modules/a\": {\"version\": \"1.0.0\", \"integrity\": \"" SHA512 " " SHA1 "\"},\n"
         "\"node_modules/b/node_modules/a\": {\"version\": \"1.0.0\",\n"
         "  \"integrity\": \"" SHA1 " " SHA512 "?x\"},\n"
         "\"packages/web/node_modules/@s/c\": {\"version\": \"2.0.0\"},\n"
         "\"node_modules/alias\": {\"name\": \"real\", \"version\": \"3.0.0\",\n"
         "  \"resolved\": \"https://npm.example/real/-/real-3.0.0.tgz\"},\n"
         "\"node_modules/a/node_modules/inside\": {\"version\": \"1.0.0\", \"inBundle\": true},\n"
         "\"node_modules/ours\": {\"version\": \"1.0.0\", \"inBundle\": true,\n"
         "  \"integrity\": \"" SHA1 "\"},\n"
         "\"node_modules/local\": {\"version\": \"1.0.0\", \"resolved\": \"file:local.tgz\"},\n"
         "\"node_modules/cloned\": {\"version\": \"1.0.0\",\n"
         "  \"resolved\": \"git+ssh://git@git.example/cloned.git#abc\"}\n"),
     "npm a 1.0.0 " SHA512 "\nnpm @s/c 2.0.0\nnpm real 3.0.0\nnpm ours 1.0.0 " SHA1 "\n"},
    {"/p/npm-shrinkwrap.json", "/p/old",
     "{\"lockfileVersion\": 1, \"dependencies\": {\n"
     "\"a\": {\"version\": \"1.0.0\", \"integrity\": \"" SHA1 "\", \"dependencies\": {\n"
     "  \"b\": {\"version\": \"2.0.0\"}, \"in\": {\"version\": \"1.0.0\", \"bundled\": true}}},\n"
     "\"alias\": {\"version\": \"npm:@s/real@3.0.0\"},\n"
     "\"cloned\": {\"version\": \"github:acme/cloned#abc\"},\n"
     "\"local\": {\"version\": \"file:../local\"}}}\n",
     "npm a 1.0.0 " SHA1 "\nnpm b 2.0.0\nnpm @s/real 3.0.0\n"},
    {"/p/pnpm-lock.yaml", "/p/five.yml",
     "lockfileVersion: 5.4\npackages:\n"
     "  /a_b/1.0.0_@s+c@2.0.0:\n    resolution: {integrity: " SHA512 "}\n"
     "  /@s/c/2.0.0:\n    resolution: {tarball: '@s/c/-/c-2.0.0.tgz'}\n"
     "  npm.example/d/1.0.0:\n    resolution: {integrity: " SHA1 "}\n"
     "    name: d\n    version: 1.0.0\n"
     "  git.example/acme/e/abc:\n    resolution: {tarball: 'https://git.example/e.tgz'}\n"
     "    name: e\n    version: 1.0.0\n",
     "npm a_b 1.0.0 " SHA512 "\nnpm @s/c 2.0.0\nnpm d 1.0.0 " SHA1 "\n"},
    {"/p/pnpm-lock.yaml", "/p/six.yml",
     "lockfileVersion: '6.0'\npackages:\n"
     "  /@s/a@1.0.0(@s/b@2.0.0)(c@1.0.0):\n    resolution: {integrity: " SHA512 "}\n"
     "  file:local:\n    resolution: {directory: local, type: directory}\n    name: local\n",
     "npm @s/a 1.0.0 " SHA512 "\n"},
    {"/p/pnpm-lock.yaml", "/p/nine.yml",
     "---\nlockfileVersion: '9.0'\npackages:\n  pnpm@11.0.0:\n    resolution: {integrity: " SHA1
     "}\n\n---\nlockfileVersion: '9.0'\npackages:\n"
     "  '@s/a@1.0.0':\n    resolution: {integrity: " SHA512 "}\n"
     "  b@git+https://git.example/b.git#abc:\n    resolution: {commit: abc, type: git}\n"
     "    version: 1.0.0\n"
     "  c@file:c.tgz:\n    resolution: {integrity: " SHA1 ", tarball: 'file:c.tgz'}\n"
     "    version: 1.0.0\nsnapshots:\n  '@s/a@1.0.0': {}\n",
     "npm pnpm 11.0.0 " SHA1 "\nnpm @s/a 1.0.0 " SHA512 "\n"},
    {"/p/requirements.txt", "/p/prod.pins",
     "# a comment \\\n--index-url https://pypi.example/simple\n--require-hashes\n\n"
     "Flask_Login[a, b] == 0.6 ; python_version < \"3.12\" and os_name == 'a' \\\n"
     "    --hash=sha256:" HEX " \\\n\t--hash sha256:" HEX "\n    # via app\n"
     "b>=1,==2.0+cpu  # b==3\nc (===1!2)\n-e .\n./wheels/d.whl\ne-1.0-py3-none-any.whl\n"
     "f @ "
     "https://pypi.example/f.zip#sha256=0\ngit+https://git.example/g@v1#egg=g\nh==1;os_name=='a'",
     "pypi flask-login 0.6 " SHA256 " " SHA256 "\npypi b 2.0+cpu\npypi c 1!2\npypi h 1\n"},
    {"/p/Cargo.lock", "/p/crates",
     "# generated\nversion = 4\n\n[[package]]\nname = \"app\"\nversion = \"0.1.0\"\n"
     "dependencies = [\n \"a\",\n]\n\n[[package]]\nname = \"a\"\nversion = \"1.0.0+x\"\n"
     "source = \"" CRATES "\"\nchecksum = \"" HEX "\"\n\n"
     "[[package]]\nname = \"b\"\nversion = \"1.0.0\"\nsource = \"git+https://git.example/b\"\n\n"
     "[[package]]\nname = \"c\"\nversion = \"1.0.0\"\nsource = \"sparse+https://index.example/\"\n"
     "[[patch.unused]]\nname = \"d\"\nversion = \"1.0.0\"\nsource = \"" CRATES "\"\n",
     "cargo a 1.0.0+x " SHA256 "\ncargo c 1.0.0\n"},
    {"/p/Cargo.lock", "/p/first.lock",
     "[[package]]\nname = \"a\"\nversion = \"1.0.0\"\nsource = \"" CRATES "\"\n\n[metadata]\n"
     "\"checksum a 1.0.0 (" CRATES ")\" = \"" HEX "\"\n"
     "\"checksum b 1.0.0 (git+https://git.example/b?rev=1)\" = \"<none>\"\n",
     "cargo a 1.0.0\ncargo a 1.0.0 " SHA256 "\n"},
    {"/p/go.sum", "/p/sums",
     "go.example/a v1.0.0 h1:" H1_MOD "\n\ngo.example/a v1.0.0/go.mod h1:" H1_MOD "\n",
     "golang go.example/a v1.0.0?file=zip h1zip-" H1_MOD "\n"
     "golang go.example/a v1.0.0?file=mod h1mod-" H1_MOD "\n"},
    {"/p/app.cdx.json", "/p/bom.json",
     /* clang-format off */
     BOM("{\"name\": \"no purl\", \"components\": [" BARE("pkg:npm/%40s/a@1.0.0?vcs_url=x") "]},\n"
         "{\"purl\": \"pkg:cargo/b\", \"version\": \"2.0.0\", \"hashes\": [\n"
         "  {\"alg\": \"BLAKE3\"}, " HASH("SHA-256", HEX) "]},\n"
         "{\"purl\": \"pkg:pypi/c@1\", \"externalReferences\": [\n"
         "  {\"type\": \"distribution\", \"hashes\": [" HASH("SHA-256", HEX) "]},\n"
         "  {\"type\": \"website\", \"hashes\": [" HASH("SHA-256", HEX_OF_EVIL) "]}]},\n"
         BARE("pkg:npm/no-version") ", " BARE("pkg:generic/d@1") ",\n"
         BARE("pkg:npm/e@1%0Anpm%20f%201") ",\n"
         HASHED("pkg:golang/go.example/g@v1.0.0?type=module",
                "5dd2689e89af8a1398a41e2bcfa3989e2bda7e9fd9c4d4a2f4efbab29f2b1bc9")),
     /* clang-format on */
     "npm @s/a 1.0.0\ncargo b 2.0.0 " SHA256 "\npypi c 1 " SHA256 "\n"
     "golang go.example/g v1.0.0?file=zip h1zip-" H1_MOD "\n"},
};

TEST_ROWS(a_file_lists_what_comes_from_registries, COUNT(SAMPLES))
{
    assert_exports(load(SAMPLES[row].name, view_of(SAMPLES[row].text)), SAMPLES[row].listed);
}

TEST_ROWS(a_file_reads_the_same_renamed_and_saved_on_windows, COUNT(SAMPLES))
{
    AUTO_BUFFER Buffer saved = {0};
    buffer_add(&saved, VIEW("\ufeff"));
    for (View rest = view_of(SAMPLES[row].text), line; view_next(&rest, '\n', &line);)
        buffer_format(&saved, "%.*s\r\n", VIEW_ARGS(line));
    assert_exports(load(SAMPLES[row].other_name, buffer_view(&saved)), SAMPLES[row].listed);
}

TEST_ROWS(a_file_cut_anywhere_is_read_or_refused_by_name, COUNT(SAMPLES))
{
    View whole = view_of(SAMPLES[row].text);
    for (size_t length = 0; length < whole.length; length++) {
        file_count = 0;
        save(SAMPLES[row].name, view_first(whole, length));
        Inventory *inventory = inventory_new();
        Error error;
        if (!inventory_read(inventory, SAMPLES[row].name, &MADE_UP, &error))
            ck_assert(view_starts_with(view_of(error.message), view_of(SAMPLES[row].name)));
        inventory_free(inventory);
    }
}

static const struct {
    const char *name, *text, *message;
} FAULTS[] = {
    {"/requirements.txt", "a==1 \\\n  --hash=sha256:" HEX "\nFlask>=2\n",
     "/requirements.txt:3: flask is not pinned*flask==VERSION*"},
    {"/requirements.txt", "a==1.*", "*:1: a is not pinned*"},
    {"/requirements.txt", "a\n", "*:1: a is not pinned*"},
    {"/requirements.txt", "\na=1\n", "*:2: a is not pinned*"},
    {"/requirements.txt", "Package Version\n", "*:1: this is not a requirement*"},
    {"/requirements.txt", "a==${VERSION}\n", "*:1: this is not a requirement*"},
    {"/requirements.txt", "a==1\n --hash=sha256:" HEX, "*:2: this --hash belongs to no*"},
    {"/requirements.txt", "a==1 \\ \n --hash=sha256:" HEX, "*:1: *space*after the \\\\*"},
    {"/requirements.txt", "a==1 --hash=sha256:abc", "*:1: this SHA-256 digest is not 32 bytes*"},
    {"/requirements.txt", "a==1 --hash=crc:abc", "*:1: weir cannot check this kind*"},
    {"/requirements.txt", "a==1 --hsah=sha256:" HEX, "*:1: pip has no such option*"},
    {"/requirements.txt", "\n-r gone.txt", "/requirements.txt:2: cannot open /gone.txt"},
    {"/requirements.txt", "-r https://a.example/r.txt", "*:1: *weir fetches no URL*"},
    {"/requirements.txt", "-r ./requirements.txt", "*:1: cannot open /./requirements.txt"},
    {"/go.sum", "\n<<<<<<< HEAD\n=======\n>>>>>>> b\n", "/go.sum:2: this is a merge conflict*"},
    {"/requirements.txt", "# a\ra==1\r", "*:1: a line ends in a carriage return alone*"},
    {"/go.sum", "a v1.0.0\u00a0 h1:" H1_MOD, "*:1: this package's name or version has a space*"},
    {"/go.sum", "module a\n", "*:1: a line of go.sum is*"},
    {"/go.sum", "a v1.0.0 h1:abc\n", "*:1: this h1 digest is not 32 bytes in base64"},
    {"/package-lock.json", "{\n\"a\": 1,\n}", "/package-lock.json:3: this is not JSON: *"},
    {"/package-lock.json", "", "*:1: this is not JSON: *"},
    {"/package-lock.json", "{\"lockfileVersion\": 4}", "*json: its lockfileVersion is not*"},
    {"/package-lock.json",
     NPM("\"\": {},\n\"node_modules/a\": {\"version\": \"1\", \"integrity\": \"sha512-abc\"}"),
     "*:3: this SHA-512 digest is not 64 bytes in base64"},
    {"/package-lock.json", NPM("\"node_modules/a\": {\"integrity\": 1}"), "*:2: npm does not*"},
    {"/pnpm-lock.yaml", "lockfileVersion: '10.0'\n", "*:1: its lockfileVersion is not*"},
    {"/pnpm-lock.yaml", "lockfileVersion: 9\n---\nlockfileVersion: 9\npackages:\n  a@1: {}\n",
     "*:5: this package has no resolution*"},
    {"/Cargo.lock", "\n[[package]]\nname = \"a\"\n", "*:2: this package lacks a name or a version"},
    {"/Cargo.lock", "[[package]]\nname = \"a\n", "*:2: Cargo writes text in quotes here"},
    {"/Cargo.lock", "[[package]]\nname = \"a\"\nname = \"b\"\n", "*:3: this key is here twice*"},
    {"/Cargo.lock", "", "/Cargo.lock: it has no *"},
    {"/bom.json", BOM("\n" BARE("npm/a@1")), "/bom.json:3: this component's purl: *"},
    {"/bom.json", BOM("{\"purl\": \"pkg:npm/a@1\", \"hashes\": [{\"alg\": \"BLAKE3\"}]}"),
     "*:2: weir cannot check any of*"},
    {"/bom.xml", "<bom/>", "/bom.xml: this is XML; *"},
    {"/bom", "<bom xmlns=\"http://cyclonedx.org/schema/bom/1.6\"/>", "/bom: this is XML; *"},
    {"/package.json", "{\"integrity\": \"a==\"}", "*this is none of them"},
    {"/poetry.lock", "[[package]]\nname = \"a\"\nversion = \"1\"\n", "*this is none of them"},
    {"/Gemfile.lock", "GEM\n", "*this is none of them"},
};

static void assert_refused(const char *path, View text, const char *pattern)
{
    save(path, text);
    Inventory *inventory = inventory_new();
    Error error;
    ck_assert(!inventory_read(inventory, path, &MADE_UP, &error));
    ck_assert_msg(fnmatch(pattern, error.message, 0) == 0, "%s", error.message);
    inventory_free(inventory);
}

TEST_ROWS(a_fault_is_named_with_its_file_and_line, COUNT(FAULTS))
{
    assert_refused(FAULTS[row].name, view_of(FAULTS[row].text), FAULTS[row].message);
}

TEST(what_powershell_redirects_is_refused_with_the_fix)
{
    assert_refused("/r.txt", VIEW("\xff\xfe\x61\0=\0=\0\x31\0\r\0\n\0"),
                   "/r.txt:1: this is not UTF-8*Out-File -Encoding utf8*");
}

TEST(requirements_include_others_and_constraints_pin_them)
{
    save("/p/more/base.txt", VIEW("b\n--constraint=pins.txt\n-r /p/requirements.txt\n"));
    save("/p/more/pins.txt", VIEW("B==2\nindirect==3\nloose<4\n"));
    assert_exports(load("/p/requirements.txt", VIEW("a==1\n-r 'more/base.txt'\n")),
                   "pypi a 1\npypi b 2\npypi indirect 3\n");

    Inventory *inventory = inventory_new();
    ck_assert(inventory_read(inventory, "/p/requirements.txt", &MADE_UP, &(Error){0}));
    const char *const *read = inventory_files(inventory);
    ck_assert_str_eq(read[0], "/p/requirements.txt");
    ck_assert_str_eq(read[1], "/p/more/base.txt");
    ck_assert_str_eq(read[2], "/p/more/pins.txt");
    ck_assert_ptr_null(read[3]);
    inventory_free(inventory);

    assert_refused("/p/dev.txt", VIEW("-rmore/pins.txt"), "*/p/more/pins.txt:3: loose is not pin*");
}

static void resolve_link(const char *path, Buffer *out)
{
    buffer_add(out, view_of(strcmp(path, "/p/link.txt") == 0 ? "/p/base.txt" : path));
}

TEST(a_second_link_to_included_requirements_is_among_the_files)
{
    save("/p/requirements.txt", VIEW("-r base.txt\n-r link.txt\n"));
    save("/p/base.txt", VIEW("a==1\n"));
    Inventory *inventory = inventory_new();
    Surroundings with_links = {.read_file = read_file, .resolve_links = resolve_link};
    ck_assert(inventory_read(inventory, "/p/requirements.txt", &with_links, &(Error){0}));
    ck_assert_str_eq(inventory_files(inventory)[1], "/p/link.txt");
    inventory_free(inventory);
}

static const char *const COMPONENTS[] = {
    HASHED("pkg:npm/a@1.0.0", HEX),
    BARE("pkg:npm/a@1.0.0"),
    BARE("pkg:npm/a@2.0.0"),
    HASHED("pkg:pypi/Any_File@1.0", HEX),
    HASHED("pkg:pypi/any-file@1.0", HEX_OF_EVIL),
    HASHED("pkg:pypi/b@1%2Bcpu?file_name=b-1%2Bcpu.whl", HEX),
    HASHED("pkg:pypi/b@1%2Bcpu?file_name=b-1%2Bcpu.zip", HEX_OF_EVIL),
    HASHED("pkg:maven/g/c@1", HEX),
    HASHED("pkg:maven/g/d@1?type=bundle&classifier=linux", HEX),
    HASHED("pkg:maven/g/d@1?type=pom", HEX_OF_EVIL),
    HASHED("pkg:maven/g/parent@1?type=pom", HEX),
    BARE("pkg:maven/g/e@1"),
    HASHED("pkg:gem/f@1", HEX),
    HASHED("pkg:deb/debian/h@1?arch=amd64&distro=debian-12", HEX),
    HASHED("pkg:golang/go.example/i@v1.0.0", HEX),
    BARE("pkg:oci/j@sha256:" HEX "?repository_url=images.example/j&tag=1"),
};

static const struct {
    const char *purl, *contents, *fate;
} DOWNLOADS[] = {
    {"pkg:npm/a@1.0.0", "good", "matches"},
    {"pkg:npm/a@1.0.0", "evil", "differs"},
    {"pkg:npm/a@1.0.0", "", "differs"},
    {"pkg:npm/a@2.0.0", "evil", "unchecked"},
    {"pkg:npm/a@3.0.0", "good", "unlisted"},
    {"pkg:npm/a", "", "unchecked"},
    {"pkg:cargo/a", "", "unlisted"},
    {"pkg:pypi/any.file@1.0.0#x.whl", "good", "matches"},
    {"pkg:pypi/any.file@1#y.whl", "evil", "matches"},
    {"pkg:pypi/any.file@1#y.whl", "else", "differs"},
    {"pkg:pypi/b@1+cpu#b-1+cpu.whl", "good", "matches"},
    {"pkg:pypi/b@1+cpu#b-1+cpu.whl", "evil", "differs"},
    {"pkg:pypi/b@1+cpu#b-1+cpu-later.whl", "good", "unlisted"},
    {"pkg:maven/g/c@1#c-1.jar", "good", "matches"},
    {"pkg:maven/g/c@1#c-1.jar", "evil", "differs"},
    {"pkg:maven/g/c@1?type=pom#c-1.pom", "evil", "unchecked"},
    {"pkg:maven/g/c@1?type=exe#c-1.exe", "good", "unlisted"},
    {"pkg:maven/g/c@1?classifier=all#c-1-all.jar", "good", "unlisted"},
    {"pkg:maven/g/d@1?classifier=linux#d-1-linux.jar", "good", "matches"},
    {"pkg:maven/g/d@1?type=pom#d-1.pom", "good", "differs"},
    {"pkg:maven/g/d@1#d-1.jar", "good", "unlisted"},
    {"pkg:maven/g/parent@1#parent-1.jar", "good", "unlisted"},
    {"pkg:maven/g/e@1?classifier=all#e-1-all.jar", "evil", "unchecked"},
    {"pkg:gem/f@1#f-1.gem", "good", "matches"},
    {"pkg:gem/f@1?platform=java#f-1-java.gem", "good", "unlisted"},
    {"pkg:deb/debian/h@1?arch=amd64", "evil", "differs"},
    {"pkg:deb/debian/h@1?arch=i386", "good", "unlisted"},
    {"pkg:golang/go.example/i@v1.0.0#zip", "good", "matches"},
    {"pkg:golang/go.example/i@v1.0.0#mod", "evil", "unchecked"},
    {"pkg:oci/images.example/j@1", "good", "matches"},
    {"pkg:oci/images.example/j@1", "evil", "differs"},
    {"pkg:oci/images.example/j@2", "good", "unlisted"},
};

TEST_ROWS(a_digest_binds_the_file_that_it_is_of, COUNT(DOWNLOADS))
{
    AUTO_BUFFER Buffer list = {0};
    for (size_t i = 0; i < COUNT(COMPONENTS); i++)
        buffer_format(&list, "%s%s", i > 0 ? "," : "", COMPONENTS[i]);
    AUTO_FREE char *bom = string_format(BOM("%s"), buffer_string(&list));
    const Inventory *inventory = load("/bom.json", view_of(bom));
    ck_assert_str_eq(fate(inventory, DOWNLOADS[row].purl, DOWNLOADS[row].contents),
                     DOWNLOADS[row].fate);
}

static const char *const HASHES[] = {
    HASH("MD5", "755f85c2723bb39381c7379a604160d8"),
    HASH("SHA-1", "FC19318DD13128CE14344D066510A982269C241B"),
    HASH("SHA-384", "c3fdd9a9527ab4346895bc0c78de4a81b56b846479aea64f4b88b1efe745d6cd"
                    "9b6b13f92603808b6b2e967802c10c4e"),
    HASH("SHA-512", "10259bfe1a41058e4671d05a3b962b774c4b16946b4040bc055059d1859d5f15"
                    "ec4d7f01ca3f7561632d00add6122d337022a151174e5b9cebf430254b8e9fa7"),
    HASH("SHA3-256", "9a775f37197278844d1ec8c1ed4731d0036590fe80131ba650ddcad0df058b40"),
    HASH("SHA3-384", "e9c0a9998eb8fc732a19ddf7d91d30096654b559c43f51f87a760ac12201b848"
                     "eef7d031427d7954a4d77db5fc1244dc"),
    HASH("SHA3-512", "132975d5e6cbe63a24a9e07e0efd225a5863f20eb072d1da7376eee1611f4823"
                     "d8aceff790dc0951d49bc64c4826bf2bcc5334ea302c3184bad9a9f23b0c8608"),
    HASH("BLAKE2b-512", "eb167ad750826821707b6720bc8edbe61594602dc2d0256d2d9fbf93162d3efb"
                        "332e253faa45c854fecae774986ab7248a76762747594188b79127acd92f4e39"),
};

TEST_ROWS(each_algorithm_tells_two_files_apart, COUNT(HASHES))
{
    AUTO_FREE char *bom =
        string_format(BOM("{\"purl\": \"pkg:npm/a@1.0.0\", \"hashes\": [%s]}"), HASHES[row]);
    const Inventory *inventory = load("/bom.json", view_of(bom));
    ck_assert_str_eq(fate(inventory, "pkg:npm/a@1.0.0", "good"), "matches");
    ck_assert_str_eq(fate(inventory, "pkg:npm/a@1.0.0", "evil"), "differs");
}

TEST(a_version_with_only_its_go_mod_has_no_zip)
{
    const Inventory *inventory = load("/go.sum", VIEW("a.example/b v1.0.0/go.mod h1:" H1_MOD));
    ck_assert_str_eq(fate(inventory, "pkg:golang/a.example/b@v1.0.0#mod", "good"), "matches");
    ck_assert_str_eq(fate(inventory, "pkg:golang/a.example/b@v1.0.0#mod", "evil"), "differs");
    ck_assert_str_eq(fate(inventory, "pkg:golang/a.example/b@v1.0.0#info", ""), "unchecked");
    ck_assert_str_eq(fate(inventory, "pkg:golang/a.example/b@v1.0.0#zip", ""), "unlisted");

    Package zip = package_of("pkg:golang/a.example/b@v1.0.0#zip");
    AUTO_BUFFER Buffer versions = {0};
    inventory_add_versions(inventory, &zip, &versions);
    ck_assert_str_eq(buffer_string(&versions), "v1.0.0?file=mod");
}

TEST(a_hundred_thousand_packages_are_all_found)
{
    AUTO_BUFFER Buffer text = {0};
    for (int i = 0; i < 100000; i++)
        buffer_format(&text, "p%d==1.%d --hash=sha256:" HEX "\n", i / 2, i);
    const Inventory *inventory = load("/requirements.txt", buffer_view(&text));
    int found = 0;
    for (int i = 0; i < 100000; i++) {
        AUTO_FREE char *name = string_format("p%d", i / 2), *version = string_format("1.%d", i);
        Package package;
        found += package_init(&package, &PYPI_PACKAGES, view_of(name), view_of(version)) &&
                 inventory_lists(inventory, &package);
    }
    ck_assert_int_eq(found, 100000);

    Package other = package_of("pkg:pypi/p7@2");
    AUTO_BUFFER Buffer versions = {0};
    inventory_add_versions(inventory, &other, &versions);
    ck_assert_str_eq(buffer_string(&versions), "1.15, 1.14");
}
