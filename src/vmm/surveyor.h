/*
 * The surveyor is a process on the host that finds which files each command has changed in a shared
 * workspace: a guest with a kernel of its own pays dearly for each look there. It is the agent's
 * program (guest/surveyor.h), in the jail that serves the workspace. It has that jail's view, in
 * which hidden files are covered, and its limits, and ends with it. The workspace is its root, so
 * no link leads out, and it can only read.
 */
#pragma once

#include "base/error.h"

/* In a jail, before its program. Takes `line`. Does nothing if `workspace` is "". */
bool surveyor_start(const char *workspace, int line, Error *error) MUST_USE;
