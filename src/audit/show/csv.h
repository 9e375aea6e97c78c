/*
 * Records as CSV (RFC 4180), one row each, in fixed columns. Cells are printable text on one line,
 * and none can become a formula in a spreadsheet.
 */
#pragma once

#include "audit/match.h"

void csv_add_heading(Buffer *out);
void csv_add_row(const Match *match, Buffer *out);
