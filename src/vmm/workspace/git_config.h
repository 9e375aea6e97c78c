/* Reads the settings out of one of git's configuration files, as git-config(1) describes them. */
#pragma once

#include "base/buffer.h"

/* `(GitConfig){.rest = text}` starts at the top. */
typedef struct {
    View rest;
    Buffer section;
    Buffer key;   /* "core.hookspath": in lower case, and without any subsection */
    Buffer value; /* unquoted */
} GitConfig;

/* Moves to the next setting. Passes over what it does not understand. */
bool git_config_next(GitConfig *config);
void git_config_free(GitConfig *config);
