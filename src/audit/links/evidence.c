/*
 * A form is text as a shell would cut it: a BREAK around each simple command, a GAP between its
 * words, and programs without their folders.
 */
#include "audit/links/evidence.h"

#include "base/json_read.h"

#define BREAK '\x1e'
#define GAP '\x1f'

enum {
    FORM_LIMIT = 2 * KIB, /* longer texts are told apart by their beginnings */
    LIST_LIMIT = 8 * KIB,
    MOST_ITEMS = 16,        /* each of one list meets each of another */
    MOST_WRAPPER_WORDS = 8, /* as in `timeout 10 env A=1 node` */
    MOST_NESTED_SHELLS = 3,
    SHORTEST_MENTION = 3,
};

static bool is_one_of(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte);
}

static bool is_operator(char byte)
{
    return is_one_of(byte, ";&|()<>\n");
}

static size_t take_quoted(View text, size_t at, Buffer *word)
{
    char quote = text.data[at++];
    for (; at < text.length && text.data[at] != quote; at++) {
        if (quote == '"' && text.data[at] == '\\' && at + 1 < text.length &&
            is_one_of(text.data[at + 1], "\"\\$`"))
            at++;
        buffer_add_byte(word, text.data[at]);
    }
    return at + 1;
}

/* Takes a word, without its quotes, off `rest`. False if it took a blank or an operator. */
static bool take_word(View *rest, Buffer *word)
{
    buffer_truncate(word, 0);
    size_t at = 0;
    while (at < rest->length && !is_one_of(rest->data[at], " \t") && !is_operator(rest->data[at])) {
        if (is_one_of(rest->data[at], "'\"")) {
            at = take_quoted(*rest, at, word);
            continue;
        }
        bool is_escaped = rest->data[at] == '\\' && at + 1 < rest->length;
        at += is_escaped;
        if (!is_escaped || rest->data[at] != '\n')
            buffer_add_byte(word, rest->data[at]);
        at++;
    }
    *rest = view_after(*rest, MAX(at, 1));
    return buffer_length(word) > 0;
}

static bool is_at_break(const Buffer *form)
{
    return buffer_data(form)[buffer_length(form) - 1] == BREAK;
}

static void add_break(Buffer *form)
{
    if (buffer_length(form) == 0 || !is_at_break(form))
        buffer_add_byte(form, BREAK);
}

/* What may stand before a program without being one. */
static bool is_prelude(View word)
{
    static const char *const KEYWORDS[] = {"!",    "{",  "}",    "do",   "elif",  "else",
                                           "exec", "if", "then", "time", "until", "while"};
    for (size_t i = 0; i < COUNT(KEYWORDS); i++)
        if (view_equals(word, view_of(KEYWORDS[i])))
            return true;
    return view_contains(word, VIEW("="));
}

static void add_word(Buffer *form, View word)
{
    if (word.length == 0)
        return;
    bool is_first = is_at_break(form), stands_alone = is_first && is_prelude(word);
    const char *slash = is_first && !stands_alone ? memrchr(word.data, '/', word.length) : NULL;
    if (slash && slash + 1 < word.data + word.length)
        word = view_after(word, (size_t)(slash + 1 - word.data));
    if (!is_first)
        buffer_add_byte(form, GAP);
    buffer_add(form, view_first(word, FORM_LIMIT));
    if (stands_alone)
        add_break(form);
}

/* The 2 of `2>&1` is no argument. */
static bool is_descriptor(View word, View rest)
{
    return word.length == 1 && is_one_of(*word.data, "012") && rest.length > 0 &&
           is_one_of(*rest.data, "<>");
}

static void add_script(Buffer *form, View script)
{
    AUTO_BUFFER Buffer word = {0};
    add_break(form);
    while (script.length > 0 && buffer_length(form) < LIST_LIMIT) {
        if (is_operator(*script.data))
            add_break(form);
        if (take_word(&script, &word) && !is_descriptor(buffer_view(&word), script))
            add_word(form, buffer_view(&word));
    }
}

static void add_item(Texts *list, View item)
{
    View rest;
    view_cut(item, '\0', &item, &rest);
    if (list->count == MOST_ITEMS || buffer_length(&list->items) >= LIST_LIMIT)
        return;
    list->count++;
    buffer_add(&list->items, item);
    buffer_add_byte(&list->items, '\0');
}

/* Leaves `form` empty. */
static void add_form(Texts *list, Buffer *form, size_t limit)
{
    add_break(form);
    if (buffer_length(form) > 1)
        add_item(list, view_first(buffer_view(form), limit));
    buffer_truncate(form, 0);
}

static void add_elements(Buffer *form, const JsonValue *array)
{
    for (const JsonValue *word = NULL; (word = json_next(array, word));)
        if (buffer_length(form) < FORM_LIMIT)
            add_word(form, word->text);
}

/* As an argv, and as the arguments of the string before it: {"cmd": C, "args": [..]}. */
static void add_array(CallEvidence *call, const JsonValue *array, View program)
{
    AUTO_BUFFER Buffer form = {0};
    add_break(&form);
    add_elements(&form, array);
    add_form(&call->texts, &form, FORM_LIMIT);
    if (program.length == 0)
        return;
    add_script(&form, view_first(program, FORM_LIMIT));
    add_elements(&form, array);
    add_form(&call->texts, &form, FORM_LIMIT);
}

static void add_string(CallEvidence *call, View string)
{
    AUTO_BUFFER Buffer form = {0};
    add_script(&form, string);
    add_form(&call->texts, &form, FORM_LIMIT);
    if (string.length >= SHORTEST_MENTION)
        add_item(&call->strings, view_first(string, FORM_LIMIT));
}

void call_evidence_read(CallEvidence *call, View arguments)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *root = json_read(&tree, arguments, &(Error){0});
    if (!root)
        add_string(call, arguments);
    View previous = {0};
    for (const JsonValue *value = root; root && value < root + root->extent; value++) {
        if (value->kind == JSON_ARRAY)
            add_array(call, value, previous);
        else if (value->kind == JSON_STRING)
            add_string(call, value->text);
        previous = value->kind == JSON_STRING ? value->text : (View){0};
    }
}

void call_evidence_free(CallEvidence *call)
{
    buffer_free(&call->texts.items);
    buffer_free(&call->strings.items);
}

/* -c, -lc, -ec and the like; -e for node, perl and ruby; and the shell's own eval. */
static bool announces_script(View word)
{
    bool is_option =
        word.length >= 2 && word.length <= 5 && *word.data == '-' && word.data[1] != '-';
    return (is_option && view_contains(word, VIEW("c"))) || view_equals(word, VIEW("-e")) ||
           view_equals(word, VIEW("eval"));
}

/* Options may stand between, as in `bash -c -l TEXT`. */
static bool is_script(View word, bool *is_announced)
{
    bool is_option = view_starts_with(word, VIEW("-")), is_due = *is_announced && !is_option;
    *is_announced = announces_script(word) || (*is_announced && is_option);
    return is_due;
}

static void add_scripts(ProcessEvidence *process, View script, int depth)
{
    AUTO_BUFFER Buffer form = {0}, word = {0};
    add_script(&form, script);
    add_form(&process->scripts, &form, 2 * FORM_LIMIT);
    for (bool is_announced = false; script.length > 0 && depth < MOST_NESTED_SHELLS;) {
        is_announced &= !is_operator(*script.data);
        if (take_word(&script, &word) && is_script(buffer_view(&word), &is_announced))
            add_scripts(process, buffer_view(&word), depth + 1);
    }
}

static void add_tail(ProcessEvidence *process, View words)
{
    AUTO_BUFFER Buffer form = {0};
    add_break(&form);
    for (View word; buffer_length(&form) < FORM_LIMIT && view_next(&words, '\0', &word);)
        add_word(&form, word);
    add_form(&process->tails, &form, FORM_LIMIT);
}

void process_evidence_read(ProcessEvidence *process, View argv)
{
    bool is_announced = false;
    View rest = argv, word;
    for (size_t i = 0; view_next(&rest, '\0', &word); i++, argv = rest) {
        /* A last word alone is far more often an operand than a program behind a wrapper. */
        if (i == 0 || (i <= MOST_WRAPPER_WORDS && rest.length > 0))
            add_tail(process, argv);
        if (is_script(word, &is_announced))
            add_scripts(process, word, 1);
        if (i > 0)
            add_item(&process->words, view_first(word, FORM_LIMIT));
    }
}

void process_evidence_free(ProcessEvidence *process)
{
    buffer_free(&process->scripts.items);
    buffer_free(&process->tails.items);
    buffer_free(&process->words.items);
}

static void fit_scripts(View text, const ProcessEvidence *process, Fit *fit)
{
    for (View rest = buffer_view(&process->scripts.items), script;
         view_next(&rest, '\0', &script);) {
        if (view_equals(view_first(script, FORM_LIMIT), text)) {
            *fit = (Fit){.kind = FIT_SCRIPT};
        } else if (fit->kind <= FIT_WRAPPED && view_contains(script, text)) {
            *fit = (Fit){.kind = FIT_WRAPPED, .length = fit->length + text.length};
            return;
        }
    }
}

static void fit_words(View text, const ProcessEvidence *process, Fit *fit)
{
    View rest = buffer_view(&process->tails.items), tail;
    while (fit->kind < FIT_WORDS && view_next(&rest, '\0', &tail))
        if (view_contains(text, tail))
            *fit = (Fit){.kind = FIT_WORDS, .is_partial = tail.length < text.length};
}

static bool is_mentioned(View string, const ProcessEvidence *process)
{
    for (View rest = buffer_view(&process->words.items), word, name, value;
         view_next(&rest, '\0', &word);)
        if (view_equals(word, string) ||
            (view_cut(word, '=', &name, &value) && view_equals(value, string)))
            return true;
    return false;
}

static bool are_all_mentioned(const CallEvidence *call, const ProcessEvidence *process)
{
    for (View rest = buffer_view(&call->strings.items), string; view_next(&rest, '\0', &string);)
        if (!is_mentioned(string, process))
            return false;
    return buffer_length(&call->strings.items) > 0;
}

Fit evidence_fit(const CallEvidence *call, const ProcessEvidence *process)
{
    Fit fit = {0};
    for (View rest = buffer_view(&call->texts.items), text; view_next(&rest, '\0', &text);) {
        fit_scripts(text, process, &fit);
        fit_words(text, process, &fit);
    }
    if (fit.kind == FIT_NONE && are_all_mentioned(call, process))
        fit.kind = FIT_MENTIONED;
    return fit;
}

size_t evidence_cost(const CallEvidence *call, const ProcessEvidence *process)
{
    const size_t each_pair = 32;
    size_t forms = process->scripts.count + process->tails.count;
    return call->texts.count * (buffer_length(&process->scripts.items) + forms * each_pair) +
           forms * buffer_length(&call->texts.items) +
           call->strings.count * buffer_length(&process->words.items);
}
