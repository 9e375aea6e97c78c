/* This process's limit on descriptors. The usual 1,024 is for programs that use select. */
#pragma once

/* To the hard limit. Children inherit it. */
void descriptors_raise_limit(void);
