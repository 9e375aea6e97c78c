/*
 * A state folder, and all that reads one. A byte picks the reader; then come a log, a second log
 * and the ledger. A line that begins with a brace stands as it is. Any other is made a record of
 * the chain, with the line for its members and a signature if it needs one, so that a changed input
 * is not just a broken link.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/learn/lesson.h"
#include "audit/metrics/survey.h"
#include "base/file.h"
#include "base/memory.h"
#include "cli/subcommands.h"
#include "support/fuzz.h"
#include "support/host.h"
#include "support/output.h"
#include "trace/hash.h"
#include "trace/key.h"
#include "trace/store.h"

static const char *const SANDBOXES[] = {"aaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbb"};
static const char POLICY[] = "version: 1\n"
                             "registries: [{kind: npm, url: 'https://npm.registry.test/'}]\n"
                             "packages: {min_age: 3d, deny: [pkg:npm/left-pad]}\n"
                             "allow: [{host: '*.api.test', methods: [GET], paths: ['/v1/**']}]\n";

static char *state, *policy_path;
static Key *key;

static void make_state(void)
{
    Error error;
    state = string_format("%s/logs-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    REQUIRE(mkdtemp(state) && store_make_logs(state, &error));
    key = key_of_host(state, &error);
    REQUIRE(key);
    policy_path = string_format("%s/policy.yaml", state);
    REQUIRE(file_write(policy_path, view_of(POLICY), 0600, &error));
}

static void add_record(Buffer *line, size_t seq, const char *sandbox, Hash previous, View members)
{
    buffer_format(line,
                  "{\"v\":1,\"seq\":%zu,\"time\":\"2026-01-01T00:00:00.%06zuZ\","
                  "\"sandbox\":\"%s\",\"prev\":\"%.*s\",",
                  seq, seq, sandbox, VIEW_ARGS(hash_view(&previous)));
    buffer_add(line, members);
    if (view_contains(members, VIEW("\"seal\"")) || view_contains(members, VIEW("\"ledger.")))
        REQUIRE(key_sign_line(key, line, &(Error){0}));
    else
        buffer_add_byte(line, '}');
}

static void write_chain(const char *path, const char *sandbox, View lines)
{
    AUTO_BUFFER Buffer text = {0}, line = {0};
    Hash previous = hash_origin();
    size_t seq = 1;
    for (View given; view_next(&lines, '\n', &given); seq++) {
        buffer_truncate(&line, 0);
        if (view_starts_with(given, VIEW("{")))
            buffer_add(&line, given);
        else
            add_record(&line, seq, sandbox, previous, given);
        previous = hash_of(buffer_view(&line));
        buffer_add(&text, buffer_view(&line));
        buffer_add_byte(&text, '\n');
    }
    REQUIRE(file_write(path, buffer_view(&text), 0600, &(Error){0}));
}

static void write_state(View input)
{
    for (size_t i = 0; i < COUNT(SANDBOXES); i++) {
        AUTO_FREE char *path = store_log_path(state, SANDBOXES[i]);
        write_chain(path, SANDBOXES[i], fuzz_section(&input));
    }
    AUTO_FREE char *ledger = store_ledger_path(state);
    write_chain(ledger, SANDBOXES[0], input);
}

static void require_json_lines(View text)
{
    for (View line; view_next(&text, '\n', &line);)
        require_json(line);
}

static void require_no_formula(View csv)
{
    bool is_quoted = false, is_at_start = true;
    for (size_t i = 0; i < csv.length; i++) {
        char byte = csv.data[i];
        REQUIRE(!is_at_start || !byte || !strchr("=+-@", byte));
        if (byte == '"')
            is_quoted = !is_quoted;
        else
            is_at_start = !is_quoted && (byte == ',' || byte == '\n');
    }
}

/* The page's own scripts are the only ones. */
static void require_no_markup(View page)
{
    REQUIRE(!view_contains(page, VIEW("<fuzz")));
}

static const struct {
    const char *words[4];
    void (*check)(View output);
} READERS[] = {
    {{"log", "show"}, require_printable},
    {{"log", "show", "--tree"}, require_printable},
    {{"log", "show", "--json"}, require_json_lines},
    {{"log", "show", "--denied", "--label=team=a"}, require_printable},
    {{"log", "verify"}, require_printable},
    {{"log", "report"}, require_no_markup},
    {{"log", "sbom"}, require_json},
    {{"log", "export"}, require_no_formula},
    {{"log", "export", "--format=otlp"}, require_json_lines},
    {{"policy", "replay"}, require_printable},
};

/* Runs a subcommand, and adds what it prints on each stream. */
static void run(const char *const *words, Buffer *out, Buffer *messages)
{
    static const Subcommand *const GROUPS[] = {&LOG_SUBCOMMAND, &POLICY_SUBCOMMAND, NULL};
    static const Subcommand WEIR = {.name = "weir", .children = GROUPS};
    const char *argv[9] = {"weir"}, **next = argv + 1;
    for (size_t i = 0; i < 4 && words[i]; i++)
        *next++ = words[i];
    if (view_equals(view_of(words[0]), VIEW("policy")))
        *next++ = policy_path;
    *next++ = "--state";
    *next = state;

    char *text[2];
    size_t length[2];
    FILE *own[] = {stdout, stderr};
    stdout = open_memstream(&text[0], &length[0]);
    stderr = open_memstream(&text[1], &length[1]);
    subcommand_dispatch(&WEIR, (char **)argv);
    fclose(stdout);
    fclose(stderr);
    stdout = own[0];
    stderr = own[1];
    for (size_t i = 0; i < 2; i++) {
        buffer_add(i == 0 ? out : messages, (View){text[i], length[i]});
        free(text[i]);
    }
}

static void learn(void)
{
    Lesson lesson = {0};
    AUTO_BUFFER Buffer text = {0};
    AUTO_REMARKS Remarks remarks = {0};
    if (lesson_learn(&lesson, (Runs){state, (const char *const[]){NULL}}, &(Error){0})) {
        lesson_write(&lesson, &text);
        Policy *policy = fuzz_load(buffer_view(&text), (View){0}, &remarks);
        if (policy)
            lesson_write_tests(&lesson, policy, &text);
        policy_free(policy);
        require_printable(buffer_view(&text));
    }
    lesson_free(&lesson);
}

static void measure(void)
{
    AUTO_BUFFER Buffer text = {0};
    Survey *survey = survey_new(state, 0);
    for (Microseconds pause = 0; pause == 0;)
        if (!survey_step(survey, &pause, &(Error){0}))
            break;
    survey_write(survey, &text);
    survey_free(survey);
    require_printable(buffer_view(&text));
}

void fuzz(View input)
{
    if (!state)
        make_state();
    size_t choice = fuzz_choose(&input, COUNT(READERS) + 2);
    write_state(input);
    if (choice >= COUNT(READERS)) {
        (choice == COUNT(READERS) ? learn : measure)();
        return;
    }
    AUTO_BUFFER Buffer out = {0}, messages = {0};
    run(READERS[choice].words, &out, &messages);
    require_printable(buffer_view(&messages));
    if (buffer_length(&out) > 0)
        READERS[choice].check(buffer_view(&out));
}
