#include "fixture.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "policy/url.h"

static struct {
    const char *name, *contents;
} things[16];
static size_t thing_count;

void host_has(const char *name, const char *contents)
{
    ck_assert_uint_lt(thing_count, COUNT(things));
    things[thing_count].name = name;
    things[thing_count++].contents = contents;
}

static const char *find(const char *name)
{
    for (size_t i = thing_count; i-- > 0;)
        if (strcmp(things[i].name, name) == 0)
            return things[i].contents;
    return NULL;
}

static bool read_file(const char *path, Buffer *out, Error *error)
{
    buffer_add(out, view_of(find(path)));
    return find(path) || (fail)(error, "cannot open %s", path);
}

static void find_files(const char *pattern, Buffer *out)
{
    for (size_t i = 0; i < thing_count; i++)
        if (fnmatch(pattern, things[i].name, FNM_PATHNAME) == 0)
            buffer_format(out, "%s\n", things[i].name);
}

static bool ask_client(const char *const *argv, Buffer *out)
{
    AUTO_FREE char *name = string_format("run %s", argv[0]);
    Error ignored;
    return read_file(name, out, &ignored);
}

Policy *load_remarking(View text, Remarks *remarks)
{
    Surroundings made_up = {find, read_file, find_files, ask_client,
                            .floor = find(FLOOR) ? FLOOR : NULL};
    return policy_load((PolicyFile){"policy.yaml", "/project/policy.yaml", text}, &made_up,
                       remarks);
}

Policy *try_load(View text, Error *error)
{
    AUTO_REMARKS Remarks remarks = {0};
    Policy *policy = load_remarking(text, &remarks);
    AUTO_BUFFER Buffer lines = {0};
    for (size_t i = 0; i < remarks.count; i++) {
        remark_describe(&remarks.items[i], &lines);
        buffer_add_byte(&lines, '\n');
    }
    (fail)(error, "%s", buffer_string(&lines));
    return policy;
}

const Policy *load(const char *text)
{
    static Policy *restored;
    policy_free(restored);
    AUTO_FREE char *whole = string_format("version: 1\n%s", text);
    Error error;
    Policy *loaded = try_load(view_of(whole), &error);
    ck_assert_msg(loaded, "%s", error.message);
    restored = policy_restore(policy_resolved_text(loaded), &error);
    ck_assert_msg(restored, "%s", error.message);
    ck_assert(view_equals(policy_resolved_text(loaded), policy_resolved_text(restored)));
    policy_free(loaded);
    return restored;
}

const Request *request_of(const char *line)
{
    static Url url;
    static Request request;
    View method, target, extra;
    view_cut(view_of(line), ' ', &method, &target);
    view_cut(target, ' ', &target, &extra);
    Error error;
    ck_assert_msg(url_parse(target, &url, &error), "%s: %s", line, error.message);
    request = (Request){.host = &url.host,
                        .port = url.port,
                        .secure = url.secure,
                        .method = method,
                        .path = url.path,
                        .query = url.query,
                        .has_body = view_equals(extra, VIEW("body")),
                        .websocket = view_equals(extra, VIEW("websocket"))};
    return &request;
}

Host host_of(const char *text)
{
    Host host;
    ck_assert_msg(host_parse(view_of(text), &host), "%s is no host", text);
    return host;
}

Address address_of(const char *text)
{
    Address address;
    ck_assert_msg(address_parse(view_of(text), &address), "%s is no address", text);
    return address;
}

const char *outcome(Verdict verdict)
{
    return verdict.refusal ? verdict.refusal->code : "allow";
}

void assert_case(const Policy *policy, Case expected)
{
    const char *actual = outcome(judge_request(policy, request_of(expected.request)));
    ck_assert_msg(strcmp(actual, expected.outcome) == 0, "%s: %s, not %s", expected.request, actual,
                  expected.outcome);
}
