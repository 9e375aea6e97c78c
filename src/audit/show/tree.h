/*
 * Records as a tree for people: tool call, command, process, request, package and file changes. It
 * wants a filter `with_owners`, and shows those only above records that matched. A log that does
 * not fit in a few MiB of text is printed as several trees, one after another.
 */
#pragma once

#include <stdio.h>

#include "audit/match.h"

typedef struct Tree Tree;

/* Unless `thorough`, it leaves out output, and what the timeline leaves out. */
Tree *tree_new(FILE *out, bool thorough) MUST_USE;
void tree_free(Tree *tree);

void tree_add(Tree *tree, const Match *match);

/* Prints what it has. */
void tree_end_log(Tree *tree);
