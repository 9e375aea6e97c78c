#include "audit/verify/finding.h"

#include <stdarg.h>
#include <stdio.h>

bool found(Finding *finding, FindingKind kind, uint64_t line, const char *format, ...)
{
    finding->kind = kind;
    finding->line = line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->cause, sizeof finding->cause, format, arguments);
    va_end(arguments);
    return false;
}

const char *finding_label(const Finding *finding)
{
    static const char *const LABELS[FINDING_KINDS] = {
        [FINDING_INTACT] = "intact",   [FINDING_RUNNING] = "running", [FINDING_CUT] = "CUT",
        [FINDING_DAMAGED] = "DAMAGED", [FINDING_PRUNED] = "pruned",
    };
    return finding->kind == FINDING_INTACT && finding->cause[0] ? "recovered"
                                                                : LABELS[finding->kind];
}

bool finding_is_fault(const Finding *finding)
{
    return finding->kind == FINDING_CUT || finding->kind == FINDING_DAMAGED;
}
