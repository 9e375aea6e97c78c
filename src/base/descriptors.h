/* The usual soft limit of 1,024 descriptors is for programs that use select. */
#pragma once

/* To the hard limit. Children inherit it. */
void descriptors_raise_limit(void);
