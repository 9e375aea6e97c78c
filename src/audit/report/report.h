/* One HTML page for an auditor: joined records, and what verification says of their logs. */
#pragma once

#include "audit/query/query.h"
#include "audit/verify/finding.h"

/* A page that silently lacked a refusal would mislead, so past either of these there is none. */
enum { REPORT_RECORD_LIMIT = 250000, REPORT_MEBIBYTE_LIMIT = 128 };

typedef struct Report Report;

/* Reads the records. `folders` ends in NULL. */
Report *report_new(const char *const *folders, const Filter *filter, Error *error) MUST_USE;
void report_free(Report *report);

/* An OnFinding, whose context is the report. */
void report_add_finding(void *context, const Finding *finding);

/* No finding was cut or damaged, and every line but a torn last one was read. */
bool report_is_sound(const Report *report);

typedef struct {
    View filters; /* as the user gave them */
    View keys;    /* the ids of those that the logs were checked against */
    bool key_was_given;
} ReportOrigin;

/* The page, which lasts as long as the report. Call it once. */
View report_finish(Report *report, ReportOrigin origin);
