/* What a misspelt word was meant to be. */
#pragma once

#include "base/error.h"
#include "base/view.h"

enum { LONGEST_WORD = 32 };

/* Ends the error's message with the likeliest of `names` (ends in NULL), or all. Returns false. */
bool suggest(View word, const char *const *names, Error *error);

/* For a scalar that is one of `names`. Its index, or -1. */
int choose_name(View text, const char *const *names, Error *error) MUST_USE;
