#include "proxy/llm/reading.h"

#include <zlib.h>

#include "trace/schema.h"
#include "unit.h"

/* JSON is written here with ' for its quotes, and with ` for a quote within a string. */
static void add_spelled(Buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_add(out, *text == '\'' ? VIEW("\"") : *text == '`' ? VIEW("\\\"") : (View){text, 1});
}

typedef struct {
    const Dialect *dialect;
    const char *body, *record;
    const char *cut;
} Case;

/* The members of the record, when the body comes as `first` bytes and then `step` at a time. */
static void read_body(const Case *test, View body, size_t first, size_t step, Buffer *out)
{
    Reply reply = {.keeps_text = true};
    Reading *reading = reading_new(test->dialect, &reply, view_starts_with(body, VIEW("\x78\xda")));
    reading_take(reading, view_first(body, first));
    for (body = view_after(body, first); body.length > 0; body = view_after(body, step))
        reading_take(reading, view_first(body, step));
    reading_end(reading, test->cut);
    reading_free(reading);

    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_LLM);
    reply_describe(&reply, &record);
    record_end(&record);
    reply_free(&reply);
    Fields fields;
    ck_assert(schema_take(&(View){buffer_data(&batch), buffer_length(&batch)}, AUTHOR_SIDECAR,
                          &fields, &(Error){0}));
    schema_add_members(out, &fields);
}

static void add_compressed(Buffer *out, View plain)
{
    uLongf length = compressBound(plain.length);
    ck_assert_int_eq(compress2((Bytef *)buffer_reserve(out, length), &length,
                               (const Bytef *)plain.data, plain.length, Z_BEST_COMPRESSION),
                     Z_OK);
    buffer_commit(out, length);
}

/* clang-format off */
#define EVENT(data) "event: any\ndata: " data "\n\n"
#define MESSAGE_START EVENT("{'type':'message_start','message':{'id':'m','model':'c','content':[]," \
    "'usage':{'input_tokens':1,'cache_read_input_tokens':20,'cache_creation_input_tokens':300,'output_tokens':1}}}")
#define BLOCK(index, type, id) EVENT("{'type':'content_block_start','index':" #index \
    ",'content_block':{'type':'" type "','id':'" id "','name':'bash','input':{}}}")
#define PART(index, text) EVENT("{'type':'content_block_delta','index':" #index \
    ",'delta':{'type':'input_json_delta','partial_json':'" text "'}}")
#define CHUNK(delta) "data: {'id':'c','model':'g','usage':null,'choices':[{'delta':" delta ",'index':0}]}\r\n\r\n"
#define ADDED(index, item) EVENT("{'type':'response.output_item.added','output_index':" #index ",'item':" item "}")
#define CREATED EVENT("{'type':'response.created','response':{'id':'r','model':'g','status':'in_progress','output':[],'error':null}}")

static const Case CASES[] = {
    {&DIALECT_MESSAGES,
     " {'id':'m','model':'c','content':[{'type':'thinking','thinking':'hm'},{'type':'text','text':'\\u00e9 é'},"
     "{'input':{'command':'ls','content':[1]},'type':'tool_use','id':'a','name':'bash'}],'stop_reason':'tool_use',"
     "'usage':{'input_tokens':5,'output_tokens':7,'cache_read_input_tokens':null}}",
     ",'model':'c','response_id':'m','finish_reason':'tool_use','reply':'é é','input_tokens':5,'output_tokens':7,"
     "'tool_calls':[{'id':'a','name':'bash','arguments':'{`command`:`ls`,`content`:[1]}'}]", NULL},
    {&DIALECT_MESSAGES,
     "\xef\xbb\xbf: comment\n\n" MESSAGE_START EVENT("{'type':'ping'}")
     BLOCK(0, "server_tool_use", "s") PART(0, "{}") BLOCK(1, "tool_use", "a") BLOCK(2, "tool_use", "b") BLOCK(3, "tool_use", "c")
     PART(1, "{`x`") PART(2, "{`y") PART(3, "") PART(1, ":1}") PART(2, "`:2}")
     "data:{'type':'message_delta',\rdata: 'delta':{'stop_reason':'tool_use'},'usage':{'output_tokens':9,'input_tokens':null}}\r\r"
     "data: {'type':'message_stop'}",
     ",'model':'c','response_id':'m','finish_reason':'tool_use','input_tokens':321,'output_tokens':9,'cached_tokens':20,"
     "'tool_calls':[{'id':'a','name':'bash','arguments':'{`x`:1}'},{'id':'b','name':'bash','arguments':'{`y`:2}'},"
     "{'id':'c','name':'bash','arguments':'{}'}]", NULL},
    {&DIALECT_MESSAGES, MESSAGE_START EVENT("{'type':'error','error':{'type':'overloaded_error','message':'Busy'}}"),
     ",'reason':'model_error','detail':'overloaded_error','model':'c','response_id':'m','input_tokens':321,'output_tokens':1,'cached_tokens':20", NULL},
    {&DIALECT_MESSAGES, MESSAGE_START BLOCK(0, "tool_use", "a") PART(0, "{`x") "data: {'type",
     ",'reason':'reply_incomplete','detail':'upstream_closed','model':'c','response_id':'m','input_tokens':321,'output_tokens':1,"
     "'cached_tokens':20,'tool_calls':[{'id':'a','name':'bash','arguments':'{`x'}]", "upstream_closed"},
    {&DIALECT_MESSAGES, "<html>\n\n", ",'reason':'reply_unreadable','detail':'it is not a reply of this API'", NULL},
    {&DIALECT_MESSAGES, "{'content':7,'usage':[]}", ",'reason':'reply_unreadable','detail':'it is not a reply of this API'", NULL},
    {&DIALECT_MESSAGES, "", ",'reason':'reply_unreadable','detail':'it is not a reply of this API'", NULL},
    {&DIALECT_CHAT,
     "{'id':'c','model':'g','choices':[{'index':0,'finish_reason':'tool_calls','message':{'content':null,'function_call':null,'tool_calls':["
     "{'id':'a','function':{'name':'f','arguments':'{}'}},{'id':'b','custom':{'name':'sh','input':'ls'}}]}},"
     "{'index':1,'finish_reason':'stop','message':{'content':'no','function_call':{'name':'old','arguments':'1'}}}],"
     "'usage':{'prompt_tokens':9,'completion_tokens':0,'prompt_tokens_details':{'cached_tokens':4}}}",
     ",'model':'g','response_id':'c','finish_reason':'tool_calls','input_tokens':9,'output_tokens':0,'cached_tokens':4,"
     "'tool_calls':[{'id':'a','name':'f','arguments':'{}'},{'id':'b','name':'sh','arguments':'{`input`:`ls`}'},"
     "{'id':'','name':'old','arguments':'1'}]", NULL},
    {&DIALECT_CHAT,
     CHUNK("{'content':'a'}") CHUNK("{'content':'b','tool_calls':[{'id':'a','function':{'name':'f'},'index':0}]}")
     CHUNK("{'tool_calls':[{'index':1,'id':'b','function':{'name':'h','arguments':'[2'}},{'index':0,'function':{'arguments':'[1'}}]}")
     CHUNK("{'tool_calls':[{'index':0,'function':{'arguments':']'}},{'index':1,'function':{'arguments':']'}}]}")
     CHUNK("{'tool_calls':[{'index':0,'id':'c','function':{'name':'f','arguments':'3'}}]},'finish_reason':'tool_calls','x':{}")
     "data: {'choices':[],'usage':{'prompt_tokens':2,'completion_tokens':3}}\n\ndata: [DONE]\n\n",
     ",'model':'g','response_id':'c','finish_reason':'tool_calls','reply':'ab','input_tokens':2,'output_tokens':3,"
     "'tool_calls':[{'id':'a','name':'f','arguments':'[1]'},{'id':'b','name':'h','arguments':'[2]'},{'id':'c','name':'f','arguments':'3'}]", NULL},
    {&DIALECT_CHAT, "data: []\n\n" CHUNK("{'content':'a'}"),
     ",'reason':'reply_unreadable','detail':'it is not a JSON object','model':'g','response_id':'c','reply':'a'", NULL},
    {&DIALECT_CHAT, CHUNK("{}"),
     ",'reason':'reply_incomplete','detail':'it ends before its last event','model':'g','response_id':'c'", NULL},
    {&DIALECT_CHAT, "{'error':{'code':'rate_limit_exceeded','type':'tokens'}}", ",'reason':'model_error','detail':'rate_limit_exceeded'", NULL},
    {&DIALECT_RESPONSES,
     "{'id':'r','model':'g','status':'incomplete','incomplete_details':{'reason':'max_output_tokens'},'error':null,'output':["
     "{'type':'web_search_call','id':'w'},{'type':'message','content':[{'type':'output_text','text':'hi'}]},"
     "{'type':'local_shell_call','call_id':'a','action':{'command':['ls']}},{'type':'shell_call','call_id':'b','action':{'commands':['ls']}},"
     "{'type':'custom_tool_call','call_id':'c','name':'sh','input':'ls'},{'type':'apply_patch_call','call_id':'d','operation':{'path':'p'}}],"
     "'usage':{'input_tokens':3,'output_tokens':4,'input_tokens_details':{'cached_tokens':2}}}",
     ",'model':'g','response_id':'r','finish_reason':'max_output_tokens','reply':'hi','input_tokens':3,'output_tokens':4,'cached_tokens':2,"
     "'tool_calls':[{'id':'a','name':'local_shell','arguments':'{`command`:[`ls`]}'},{'id':'b','name':'shell','arguments':'{`commands`:[`ls`]}'},"
     "{'id':'c','name':'sh','arguments':'{`input`:`ls`}'},{'id':'d','name':'apply_patch','arguments':'{`path`:`p`}'}]", NULL},
    {&DIALECT_RESPONSES,
     CREATED ADDED(0, "{'type':'function_call','call_id':'a','name':'f','arguments':''}") ADDED(1, "{'type':'custom_tool_call','call_id':'b','name':'sh','input':''}")
     EVENT("{'type':'response.custom_tool_call_input.delta','output_index':1,'delta':'l'}")
     EVENT("{'type':'response.function_call_arguments.delta','output_index':0,'delta':'[1'}")
     EVENT("{'type':'response.custom_tool_call_input.delta','output_index':1,'delta':'s'}")
     EVENT("{'type':'response.output_item.done','output_index':0,'item':{'type':'function_call','call_id':'a','name':'f','arguments':'[1]'}}")
     EVENT("{'type':'response.completed','response':{'status':'completed','output':[]}}"),
     ",'model':'g','response_id':'r','finish_reason':'completed','tool_calls':[{'id':'a','name':'f','arguments':'[1]'},"
     "{'id':'b','name':'sh','arguments':'{`input`:`ls`}'}]", NULL},
    {&DIALECT_RESPONSES, CREATED EVENT("{'type':'error','code':'server_error'}"),
     ",'reason':'model_error','detail':'server_error','model':'g','response_id':'r'", NULL},
    {&DIALECT_RESPONSES, EVENT("{'type':'response.failed','response':{'status':'failed','error':{'code':'invalid_prompt'}}}"),
     ",'reason':'model_error','detail':'invalid_prompt','finish_reason':'failed'", NULL},
};
/* clang-format on */

static void assert_reads(const Case *test, View body, size_t first, size_t step)
{
    AUTO_BUFFER Buffer expected = {0}, record = {0};
    add_spelled(&expected, test->record);
    read_body(test, body, first, step, &record);
    assert_view_eq(buffer_view(&record), buffer_string(&expected));
}

TEST_ROWS(a_reply_reads_the_same_wherever_it_is_split, COUNT(CASES))
{
    AUTO_BUFFER Buffer plain = {0}, packed = {0};
    add_spelled(&plain, CASES[row].body);
    add_compressed(&packed, buffer_view(&plain));
    for (size_t split = 0; split <= buffer_length(&plain); split++)
        assert_reads(&CASES[row], buffer_view(&plain), split, SIZE_MAX);
    assert_reads(&CASES[row], buffer_view(&plain), 0, 1);
    assert_reads(&CASES[row], buffer_view(&packed), 0, 1);
    assert_reads(&CASES[row], buffer_view(&packed), 0, SIZE_MAX);
}

static void add_repeated(Buffer *out, const char *start, const char *middle, size_t count,
                         const char *end)
{
    add_spelled(out, start);
    for (size_t i = 0; i < count; i++)
        add_spelled(out, middle);
    add_spelled(out, end);
}

/* clang-format off */
static const struct {
    const Dialect *dialect;
    const char *start, *middle;
    size_t count;
    const char *end, *part;
} LARGE[] = {
    {&DIALECT_CHAT, "{'choices':[{'logprobs':[", "1234567,", 200000, "1],'finish_reason':'stop'}]}", ",'finish_reason':'stop'"},
    {&DIALECT_CHAT, "{'choices':[", "1234567,", 200000, "1]}", "'reply_oversized'"},
    {&DIALECT_MESSAGES, "{'content':[{'type':'tool_use','input':{'text':'", "é\\n w", 300000, "','path':'p'}}]}", " ...`,`path`:`p`}'"},
    {&DIALECT_MESSAGES, "{'content':[", "{'type':'tool_use'},", 128, "1],'stop_reason':'tool_use'}", ",'finish_reason':'tool_use'"},
    {&DIALECT_MESSAGES, "{'content':[", "{'type':'tool_use'},", 129, "1]}", "more than 128 tool calls"},
    {&DIALECT_MESSAGES, BLOCK(0, "tool_use", "a"), PART(0, "a-token-of-some-length-that-is-never-halved "), 1000, "", "halved ...'}]"},
};
/* clang-format on */

TEST_ROWS(a_large_reply_gives_a_small_record, COUNT(LARGE))
{
    AUTO_BUFFER Buffer body = {0}, record = {0}, part = {0};
    add_repeated(&body, LARGE[row].start, LARGE[row].middle, LARGE[row].count, LARGE[row].end);
    add_spelled(&part, LARGE[row].part);
    read_body(&(Case){.dialect = LARGE[row].dialect}, buffer_view(&body), 0, 4099, &record);
    ck_assert(view_contains(buffer_view(&record), buffer_view(&part)));
    ck_assert_uint_lt(buffer_length(&record), 40 * KIB);
}

TEST(a_reply_that_expands_without_end_is_not_followed)
{
    AUTO_BUFFER Buffer plain = {0}, packed = {0};
    memset(buffer_reserve(&plain, 8 * MIB), ':', 8 * MIB);
    buffer_commit(&plain, 8 * MIB);
    add_compressed(&packed, buffer_view(&plain));
    Case test = {&DIALECT_CHAT,
                 .record = ",'reason':'reply_oversized','detail':'it expands more than 200 times'"};
    assert_reads(&test, buffer_view(&packed), 0, SIZE_MAX);
}
