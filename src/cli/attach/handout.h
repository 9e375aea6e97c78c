/* The folder that tells a launcher and its guest how to use the link: docs/reference/attach.md. */
#pragma once

#include "supervisor/sandbox.h"
#include "vmm/attachment.h"

typedef struct Handout Handout;

/* The folder must be new or empty. */
Handout *handout_open(const char *path, Error *error);

/* Absolute. */
const char *handout_path(const Handout *handout);

/* attach.json appears last, and whole. */
bool handout_fill(Handout *handout, const Sandbox *sandbox, const Policy *policy,
                  const Attachment *attachment, Error *error) MUST_USE;

/* Removes what it made, and nothing else. Accepts NULL. */
void handout_remove(Handout *handout);
