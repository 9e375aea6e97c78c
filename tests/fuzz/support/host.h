/* A made-up host, whose files and variables come from the input. */
#pragma once

#include "policy/policy.h"

/*
 * Each of the `sections` is a line with a name, and then what has that name: a file's absolute
 * path, a variable, or "run CLIENT" for what a client prints. The floor is /floor.yaml.
 * The result lasts until the next call.
 */
const Surroundings *fuzz_host(View sections);

/* Loads `text` as /p/policy.yaml. */
Policy *fuzz_load(View text, View sections, Remarks *remarks);
