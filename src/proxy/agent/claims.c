#include "proxy/agent/claims.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

/* Of the log, for process records: for one command, and as a share of its limit for them all. */
#define COMMAND_ALLOWANCE (32 * MIB)
enum { LOG_SHARE = 4 };

/* A record's fixed part, and the most that a byte of its argv can become in JSON and base64. */
enum { RECORD_SIZE = 256, ODD_BYTE_SIZE = 8 };

enum { MOST_ACCOUNTS = 1024, LONGEST_STUB = 4 * KIB };

/* One command's process records. Once some are omitted, a pid may lead to the wrong one. */
typedef struct {
    uint32_t command;
    bool has_gaps;
    uint64_t spent, omitted;
} Account;

struct Claims {
    Sidecar *sidecar;
    Listener *listener;
    AgentRelay *relay;
    Receipt receipt;
    bool is_written; /* nothing has been claimed since the last receipt was asked for */
    bool has_waited; /* the exit that is being held */
    Account *accounts;
    size_t account_count;
    uint64_t spent;
};

static void record_gap(Claims *claims, uint32_t command, View reason, uint64_t count)
{
    Record record = journal_begin(&claims->sidecar->journal, RECORD_PROCESS);
    if (command)
        record_number(&record, FIELD_COMMAND, command);
    record_text(&record, FIELD_REASON, reason);
    if (count)
        record_number(&record, FIELD_OMITTED, count);
    record_end(&record);
    claims->spent += RECORD_SIZE;
    claims->is_written = false;
}

static void close_account(Claims *claims, Account *account)
{
    if (account->omitted)
        record_gap(claims, account->command, VIEW("process_limit"), account->omitted);
    account->omitted = 0;
}

/* NULL if there is none. The latest are the busiest. */
static Account *find_account(const Claims *claims, uint32_t command)
{
    for (size_t i = claims->account_count; i-- > 0;)
        if (claims->accounts[i].command == command)
            return &claims->accounts[i];
    return NULL;
}

static bool has_room(const Claims *claims, uint64_t size)
{
    return claims->spent + size <= claims->sidecar->limits->log / LOG_SHARE;
}

/* Without room in the log, new commands share one account, which is no command's. */
static Account *account_for(Claims *claims, uint32_t command)
{
    Account *account = find_account(claims, command);
    if (!account && claims->account_count >= MOST_ACCOUNTS && !has_room(claims, RECORD_SIZE))
        account = find_account(claims, command = 0);
    if (account)
        return account;
    if (claims->account_count >= MOST_ACCOUNTS) {
        close_account(claims, claims->accounts);
        memmove(claims->accounts, claims->accounts + 1, --claims->account_count * sizeof *account);
    }
    account = APPEND(claims->accounts, claims->account_count);
    *account = (Account){.command = command};
    return account;
}

static uint64_t size_in_log(View argv)
{
    uint64_t size = RECORD_SIZE + argv.length;
    bool is_plain = true;
    for (size_t i = 0; i < argv.length; i++) {
        uint8_t byte = (uint8_t)argv.data[i];
        is_plain &= byte < 0x7f;
        size += byte < ' ' || byte == '"' || byte == '\\' ? ODD_BYTE_SIZE : 0;
    }
    return is_plain ? size : RECORD_SIZE + argv.length * ODD_BYTE_SIZE;
}

/* The start of a secret would be neither found nor covered. A longer word is worth its record. */
static View without_stub(View argv)
{
    View words = text_whole_words(argv);
    return argv.length - words.length <= LONGEST_STUB ? words : argv;
}

static void take_process(Claims *claims, const AgentReport *report)
{
    Account *account = account_for(claims, report->command);
    uint64_t size = size_in_log(report->bytes);
    if (account->has_gaps || account->spent + size > COMMAND_ALLOWANCE || !has_room(claims, size)) {
        account->has_gaps = true;
        account->omitted++;
        return;
    }
    account->spent += size;
    claims->spent += size;
    Record record = journal_begin(&claims->sidecar->journal, RECORD_PROCESS);
    if (report->command)
        record_number(&record, FIELD_COMMAND, report->command);
    record_number(&record, FIELD_PID, report->pid);
    if (report->parent)
        record_number(&record, FIELD_PARENT_PID, report->parent);
    record_flag(&record, FIELD_REPLACES, report->replaces);
    record_text(&record, FIELD_ARGV,
                report->is_partial ? without_stub(report->bytes) : report->bytes);
    record_flag(&record, FIELD_PARTIAL, report->is_partial);
    record_end(&record);
}

static void take_owner(Claims *claims, const AgentReport *report)
{
    const Account *account = account_for(claims, report->command);
    owners_claim(&claims->sidecar->owners, report->flow, report->command,
                 account->has_gaps ? 0 : report->pid);
}

static void on_written(Receipt *receipt)
{
    agent_relay_resume(CONTAINER_OF(receipt, Claims, receipt)->relay);
}

static Relaying hear_exit(Claims *claims, uint32_t command)
{
    Account *account = find_account(claims, command);
    if (account && !claims->has_waited)
        close_account(claims, account);
    if (claims->has_waited || claims->is_written) {
        claims->has_waited = false;
        return RELAY_PASS;
    }
    if (claims->sidecar->owners.by_flow.count > 0)
        listener_catch_up(claims->listener);
    claims->has_waited = true;
    /* A claim comes ahead of its connection, so one that still waits may yet leave a record. */
    claims->is_written = claims->sidecar->owners.by_flow.count == 0;
    journal_await(&claims->sidecar->journal, &claims->receipt);
    return RELAY_HOLD;
}

static Relaying hear(void *context, const AgentReport *report)
{
    Claims *claims = context;
    claims->sidecar->owners.expects_claims = true;
    switch (report->type) {
    case REPORT_EXIT:
        return hear_exit(claims, report->command);
    case REPORT_PROCESS:
        take_process(claims, report);
        break;
    case REPORT_OWNER:
        take_owner(claims, report);
        break;
    case REPORT_UNWATCHED:
        if (has_room(claims, RECORD_SIZE))
            record_gap(claims, report->command, VIEW("unwatched"), 0);
        break;
    default:
        return RELAY_PASS;
    }
    claims->is_written = false;
    return RELAY_TAKEN;
}

Claims *claims_new(Sidecar *sidecar, Listener *listener, int agent, int supervisor)
{
    Claims *claims = NEW(Claims);
    *claims = (Claims){
        .sidecar = sidecar,
        .listener = listener,
        .relay = agent_relay_new(sidecar->loop.base, agent, supervisor, hear, claims),
        .receipt.done = on_written,
        .is_written = true,
    };
    return claims;
}

void claims_finish(Claims *claims)
{
    for (size_t i = 0; i < claims->account_count; i++)
        close_account(claims, &claims->accounts[i]);
    owners_expire(&claims->sidecar->owners, INT64_MAX);
}

void claims_free(Claims *claims)
{
    journal_abandon(&claims->sidecar->journal, &claims->receipt);
    agent_relay_free(claims->relay);
    free(claims->accounts);
    free(claims);
}
