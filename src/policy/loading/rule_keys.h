/* The keys of each sort of rule. */
#pragma once

#include "policy/loading/values.h"
#include "policy/rule.h"

extern const Type ALLOW_TYPE, DENY_TYPE, SCOPE_TYPE, EXCEPT_TYPE; /* Rule */
extern const Type BUDGET_TYPE;                                    /* Budget */
