#include "base/memory.h"
#include "fixture.h"
#include "policy/registries/resource.h"
#include "policy/registries/timestamp.h"

#define NPM "https://npm.example"
#define SIMPLE "https://pypi.org/simple"
#define FILES "https://files.pythonhosted.org/packages/ab/cd/"

static Resource find(const char *url)
{
    const Policy *policy = load("registries: [{kind: npm, url: '" NPM "'}, pypi,\n"
                                "             {kind: pypi, url: 'https://flat.example/wheels'}]");
    AUTO_FREE char *line = string_format("GET %s", url);
    Resource resource;
    ck_assert(resource_find(policy, request_of(line), &resource));
    return resource;
}

static const char *const URLS[][2] = {
    {NPM "/JSONStream", "listing JSONStream"},
    {NPM "/%40a%2Fb", "listing @a/b"},
    {NPM "/@a/b/1.0.0-rc.1", "details @a/b 1.0.0-rc.1"},
    {NPM "/a/latest", "details a"},
    {NPM "/a/v1.0.0", "details a"},
    {NPM "/a-1/-/a-1-2.0.0%2Bb.tgz", "file a-1 2.0.0+b"},
    {NPM "/@a/b/-/@a/b-1.0.0.tgz", "file @a/b 1.0.0"},
    {NPM "/a/-/a-3.0.0rc5.tgz", "file a 3.0.0rc5"},
    {NPM "/@a/b/-/@c/b-1.0.0.tgz", "none"},
    {NPM "/b/-/@a/b-1.0.0.tgz", "none"},
    {NPM "/a/-/a-v1.0.0.tgz", "none"},
    {NPM "/a/-/a-b-1.0.0.tgz", "none"},
    {NPM "/a/-/a-.tgz", "none"},
    {NPM "/a/a-1.0.0.tgz", "none"},
    {SIMPLE "/", "index"},
    {SIMPLE "/Zope.Interface/", "listing zope-interface"},
    {"https://pypi.org/pypi/a_b/json", "listing a-b"},
    {"https://pypi.org/pypi/a/1.0/json", "details a 1.0"},
    {FILES "A_b-1.0%2Bcpu-1x-py3-none-any.whl", "file a-b 1.0+cpu"},
    {FILES "a-1!2-py3-none-any.whl.metadata", "details a 1!2"},
    {FILES "python-3parclient-4.2.tar.gz", "file python-3parclient 4.2"},
    {FILES "a-b-1.0-rc1.zip", "file a-b 1.0-rc1"},
    {FILES "pytz-2013d.tar.bz2", "file pytz 2013d"},
    {FILES "a-1.0-py2.7-linux-x86_64.egg", "file a 1.0"},
    {"https://flat.example/wheels/a-1.0.tar.gz", "file a 1.0"},
    {"https://flat.example/wheels/a-1-2.tar.gz", "none"},
    {FILES "a-b-1.0-py3-none-any.whl", "none"},
    {FILES "a-1.0.whl", "none"},
    {FILES "a-.zip", "none"},
    {FILES "+f/1!2/a-1.zip", "file a 1"},
    {FILES "evil-1.zip/a-1.zip", "none"},
    {FILES "evil-1.ZIP!/a-1.zip", "none"},
    {FILES "npm/evil/-/evil-1.0.0.tgz", "none"},
    {FILES "npm/@s/evil/-/@s/evil-1.0.0.tgz", "none"},
    {FILES "go/evil.example/@v/v1.0.0-1.zip", "none"},
    {FILES "1/2/3/4/5/6/7/8/a-1.zip", "none"},
};

TEST_ROWS(a_url_names_exactly_one_package, COUNT(URLS))
{
    static const char *const TYPES[] = {"none", "index", "listing", "details", "file"};
    Resource resource = find(URLS[row][0]);
    Package *package = &resource.package;
    AUTO_FREE char *found =
        resource.type == RESOURCE_NONE
            ? string_copy(VIEW("none"))
            : string_format("%s %s %s", TYPES[resource.type], package->key, package->version);
    assert_view_eq(view_trim(view_of(found)), URLS[row][1]);
}

TEST(a_wheel_s_metadata_is_judged_as_the_wheel)
{
    Resource resource = find(FILES "a-1-py3-none-any.whl.metadata");
    ck_assert_str_eq(resource.package.file, "a-1-py3-none-any.whl");
    ck_assert_str_eq(resource.package.qualifiers, "file_name=a-1-py3-none-any.whl");
}

TEST(dates_are_read_in_any_zone)
{
    ck_assert_int_eq(parse_timestamp(VIEW("2001-09-09T01:46:40.123456Z")), 1000000000 * SECOND);
    ck_assert_int_eq(parse_timestamp(VIEW("2001-09-09T03:46:40+02:00")), 1000000000 * SECOND);
    ck_assert_int_eq(parse_timestamp(VIEW("2001-09-09T01:46:40")), 1000000000 * SECOND);
    ck_assert_int_eq(parse_timestamp(VIEW("2001-09-09T01:46:40 soon")), 0);
    ck_assert_int_eq(parse_timestamp(VIEW("0001-01-01T00:00:00Z")), 0);
}

static const char *refuse_nines(UNUSED void *context, const Package *release)
{
    return strchr(release->version, '9') ? "<no>" : NULL;
}

static void note_release(void *out, const Package *release, Microseconds published)
{
    buffer_format(out, "%s@%lld ", release->version, (long long)(published / SECOND));
}

static void feed(BodyFilter *filter, View input, Buffer *out)
{
    for (Error error; input.length > 0;)
        if (!filter->take(filter, &input, out, &error))
            ck_abort_msg("%s", error.message);
}

typedef struct {
    const char *url, *user_agent;    /* with no user agent, it is a survey */
    const char *document, *expected; /* with ' for " */
} Page;

static char *with_quotes(const char *text)
{
    char *copy = string_copy(view_of(text));
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

#define DATE "'2001-09-09T01:46:40Z'"
#define VERSIONS "'versions':{'1.0.0':{},'1.1.0':{},'1.9.0':{},'2.0.0-rc.1':{},'3.0.0':{}}"
#define KEPT "'versions':{'1.0.0':{},'1.1.0':{},'2.0.0-rc.1':{},'3.0.0':{}}"
#define TAGS "'dist-tags':{'latest':'1.9.0','next':'2.0.0-rc.9','beta':'2.0.0-beta.9'}"
#define MOVED "'dist-tags':{'latest':'1.1.0','next':'2.0.0-rc.1'"
#define WHY "'Refused by weir: <no> (1.1.0 is allowed)'"
#define YANKED "data-yanked='Refused by weir: &#60;no&#62;'"
#define NOTE "'==0+Refused_by_weir_no'"
#define ANCHORS "<p><A HREF = '/x/a-1.zip#h=>'>1</A><abbr><a href=a-9%2B1.zip>9</a ><br>"
#define JSON_FILES                                                                           \
    "{'files':[{'url':'a-9.zip','yanked':false},{'upload-time':" DATE ",'url':'x/A-1.zip'}," \
    "{'url':'b-1.zip'},7],'name':'a'}"
#define KEPT_FILE "{'upload-time':" DATE ",'url':'x/A-1.zip'}],'name':'a'}"

static const Page PAGES[] = {
    {NPM "/a", "", "{" TAGS "," VERSIONS "}", "{" KEPT "," MOVED "}}"},
    {NPM "/a", "", "{" VERSIONS "," TAGS ",'time':{'created':1,'1.9.0':2,'1.0.0':3}}",
     "{" KEPT ",'time':{'created':1,'1.0.0':3}," MOVED "}}"},
    {NPM "/a", "npm/11", "{" TAGS "," VERSIONS "}",
     "{" KEPT "," MOVED ",'beta':'2.0.0-beta.9'},'policyRestrictions':{'message':" WHY
     ",'versions':{'1.9.0':{'version':'1.9.0'}}}}"},
    {NPM "/a", "pnpm/9", "{" TAGS "," VERSIONS "}", "{" KEPT "," MOVED "," WHY ":'1.9.0'}}"},
    {NPM "/a", "yarn/1.22", "{" TAGS "," VERSIONS "}", "{" KEPT "," MOVED ",'1.9.0':" WHY "}}"},
    {NPM "/a", "", "{'dist-tags':{'latest':'9.0.0'},'versions':{'9.0.0':{},'1.0.0-a':{}}}",
     "{'versions':{'1.0.0-a':{}},'dist-tags':{'latest':'1.0.0-a'}}"},
    {NPM "/a", "", "{'dist-tags':{'latest':'9.0.0'},'versions':{'9.0.0':{}}}",
     "{'versions':{},'dist-tags':{}}"},
    {NPM "/a", "", "{'dist-tags':{'latest':'9.0.0','latest':'9.0.0'},'versions':{'1.0.0':{}}}",
     "{'versions':{'1.0.0':{}},'dist-tags':{'latest':'1.0.0'}}"},
    {NPM "/a", NULL,
     "{'time':{'created':1,'0.1.0':" DATE ",'1.0.0':" DATE "},'versions':{'1.0.0':{}}}",
     "1.0.0@1000000000 "},
    {NPM "/a", NULL, "{'versions':{'1.0.0':{'time':{'1.0.0':" DATE "}}}}", "1.0.0@0 "},
    {SIMPLE "/a/", "pip/9.0", ANCHORS, "<p><A HREF = '/x/a-1.zip#h=>'>1</A><abbr><br>"},
    {SIMPLE "/a/", "pip/9.0", "<<a href=a-9.zip></a>a href=a-9.zip><a<a></a> href=a-9.zip>",
     "&lt;a href=a-9.zip>&lt;a href=a-9.zip>"},
    {SIMPLE "/a/", "pip/23.0", "<a href='a-9&#43;1.zip'>9</a><a href='a-9+1.tgz'>",
     "<a href='a-9+1.tar.gz' data-yanked='' data-requires-python=" NOTE "></a>"
     "<a " YANKED " href='a-9&#43;1.zip'>9</a><a " YANKED " href='a-9+1.tgz'>"},
    {SIMPLE "/a/", "pip/23.0", "{'files':[{'url':'a-9.zip'}]}",
     "{'files':[{'filename':'a-9.tar.gz','url':'a-9.tar.gz','hashes':{},'yanked':true,"
     "'requires-python':" NOTE "},{'url':'a-9.zip','yanked':'Refused by weir: <no>'}]}"},
    {SIMPLE "/a/", NULL, ANCHORS "<a data-upload-time=" DATE " href='a-2.zip'>",
     "1@0 9+1@0 2@1000000000 "},
    {SIMPLE "/a/", "poetry/2", JSON_FILES, "{'files':[" KEPT_FILE},
    {SIMPLE "/a/", "uv/0.5", JSON_FILES,
     "{'files':[{'url':'a-9.zip','yanked':'Refused by weir: <no>'}," KEPT_FILE},
    {SIMPLE "/a/", NULL, JSON_FILES, "9@0 1@1000000000 "},
    {"https://pypi.org/pypi/a/json", "uv/0.5",
     "{'releases':{'9':[{'url':'a-9.zip'}],'1':[{'url':'a-1.zip'}]},'urls':[{'url':'a-9.zip'}]}",
     "{'releases':{'9':[],'1':[{'url':'a-1.zip'}]},'urls':[]}"},
    {SIMPLE "/a/", NULL, "{'releases':{'1':[{'url':'a-1.zip','upload_time_iso_8601':" DATE "}]}}",
     "1@1000000000 "},
};

TEST_ROWS(metadata_reads_alike_wherever_it_is_split, COUNT(PAGES))
{
    const Page *page = &PAGES[row];
    AUTO_FREE char *text = with_quotes(page->document), *expected = with_quotes(page->expected);
    Resource resource = find(page->url);
    const RegistryKind *kind = resource.site->registry->kind;
    for (size_t split = 0; split <= strlen(text); split++) {
        AUTO_BUFFER Buffer out = {0};
        MetadataSpec spec = {.resource = &resource,
                             .content_type = text[0] == '<' ? "text/html" : "application/json",
                             .user_agent = page->user_agent ? page->user_agent : "",
                             .on_release = note_release,
                             .refusal = refuse_nines,
                             .context = &out};
        BodyFilter *filter = (page->user_agent ? kind->filter_listing : kind->read_survey)(&spec);
        feed(filter, view_first(view_of(text), split), &out);
        feed(filter, view_after(view_of(text), split), &out);
        Error error;
        ck_assert(filter->finish(filter, &out, &error));
        filter->free(filter);
        ck_assert_str_eq(buffer_string(&out), expected);
    }
}

TEST(a_huge_end_tag_leaves_no_quote_open)
{
    Resource resource = find(SIMPLE "/a/");
    MetadataSpec spec = {&resource, "text/html", "", .refusal = refuse_nines};
    BodyFilter *filter = resource.site->registry->kind->filter_listing(&spec);
    AUTO_FREE char *page = string_format("</a b='%*s'>", 70000, "");
    AUTO_BUFFER Buffer out = {0};
    feed(filter, view_of(page), &out);
    filter->free(filter);
    ck_assert_str_eq(buffer_string(&out), "</a>");
}

/* Between the start and the end, a number is written again and again. */
static const struct {
    const char *url, *start, *before_number, *after_number, *end;
} HUGE[] = {
    {NPM "/a", "{'dist-tags':{'latest':'9.0.0'},'versions':{", "'1.0.", "':{},", "'2.0.0':{}}}"},
    {NPM "/a", "{'readme':'", "\\'", "\\n", "'}"},
    {SIMPLE "/a/", "{'files':[{'url':'a-1.zip','yanked':'", "x", "x", "'}]}"},
    {SIMPLE "/a/", "<a href='", "x", "x", "'>"},
};

TEST_ROWS(a_huge_listing_is_filtered_in_little_memory, COUNT(HUGE))
{
    AUTO_FREE char *start = with_quotes(HUGE[row].start),
                   *before = with_quotes(HUGE[row].before_number),
                   *after = with_quotes(HUGE[row].after_number), *end = with_quotes(HUGE[row].end);
    Resource resource = find(HUGE[row].url);
    MetadataSpec spec = {&resource, start[0] == '<' ? "text/html" : "", "npm/11",
                         .refusal = refuse_nines};
    BodyFilter *filter = resource.site->registry->kind->filter_listing(&spec);
    AUTO_BUFFER Buffer piece = {0}, out = {0};
    size_t baseline = buffer_total_capacity();
    feed(filter, view_of(start), &out);
    for (unsigned i = 0; i < 150000; i++) {
        buffer_truncate(&piece, 0);
        buffer_truncate(&out, 0);
        buffer_format(&piece, "%s%u%s", before, i, after);
        feed(filter, buffer_view(&piece), &out);
    }
    feed(filter, view_of(end), &out);
    Error error;
    ck_assert(filter->finish(filter, &out, &error));
    ck_assert_uint_lt(buffer_total_capacity() - baseline, 3 * MIB);
    if (row == 0)
        assert_contains(buffer_string(&out), "\"latest\":\"2.0.0\"");
    filter->free(filter);
}
