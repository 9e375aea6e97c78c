/* The values of a credential's keys. Messages quote none, since a secret may be among them. */
#pragma once

#include "policy/credentials/credential.h"

extern const Type HEADER_FORM_TYPE;                             /* HeaderForm */
extern const Type BASIC_FORM_TYPE;                              /* BasicForm */
extern const Type RATE_TYPE;                                    /* Rate */
extern const Type PARAMETER_TYPE, PREFIX_TYPE, MUST_MATCH_TYPE; /* const char * */
