/*
 * What a collector is still owed. Each address that takes a signal has a folder in STATE/otlp, in
 * which a sandbox has a bookmark: in unsent/ while there is more to send, and then in sent/.
 * Whoever sends a log holds a lock on its bookmark, so two exporters never send the same one.
 */
#pragma once

#include "trace/store.h"

/* The folder for an address, which the caller frees. The name does not give the address away. */
char *backlog_path(const char *state, const char *signal, const char *url) MUST_USE;

/* Owes the log, unless it is owed or was sent. */
bool backlog_enter(const char *backlog, const char *sandbox, Error *error) MUST_USE;

/* Owes it from the first record, whatever was sent. */
bool backlog_rewind(const char *backlog, const char *sandbox, Error *error) MUST_USE;

void backlog_list(const char *backlog, Sandboxes *owed);

typedef struct {
    uint64_t seq;     /* all that comes of the records up to this one was sent */
    uint64_t cut_seq; /* where the log stopped with no ending, and its open spans were sent; or 0 */
} Sent;

/* False if the log is not owed. */
bool backlog_peek(const char *backlog, const char *sandbox, Sent *sent);

/* Returns the locked bookmark, or -1 if the log is not owed or is being sent. */
int bookmark_claim(const char *backlog, const char *sandbox, Sent *sent) MUST_USE;
bool bookmark_move(int bookmark, Sent sent, Error *error) MUST_USE;

/* For the holder of the bookmark, once the log's last record is sent. */
bool backlog_settle(const char *backlog, const char *sandbox, Error *error) MUST_USE;

/* How far every collector that is owed the log has it. UINT64_MAX if none is. */
uint64_t backlog_sent_to_all(const char *state, const char *sandbox);

/* For a log that is gone. */
void backlog_forget(const char *state, const char *sandbox);

/* The folders of all addresses that take `signal`, or any signal for NULL. */
void backlog_list_paths(const char *state, const char *signal, Sandboxes *paths);

/* The folder that all backlogs are in. The caller frees the path. */
char *backlog_home_path(const char *state) MUST_USE;
