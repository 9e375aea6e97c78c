/* What every fuzz target uses: its entry point, its checks, and ways to take an input apart. */
#pragma once

#include "base/view.h"

/* Each target defines this. It keeps nothing from one input to the next. */
void fuzz(View input);

/* A property that no input may break. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_broken(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_broken(const char *file, int line, const char *condition);

/* Takes a byte off `input`, and makes it a number below `count`. An empty input gives 0. */
size_t fuzz_choose(View *input, size_t count);

/* Takes all up to the next "\n~~\n", or to the end. */
View fuzz_section(View *input);

/*
 * Calls `take` with `bytes` in pieces of `size`, or whole if that is 0, until it returns false.
 * Each piece is a block of its own, so the sanitizer sees a read past it, and a view that is kept.
 */
bool fuzz_in_pieces(View bytes, size_t size, bool (*take)(void *context, View piece),
                    void *context);
