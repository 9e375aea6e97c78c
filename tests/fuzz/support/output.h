/* Properties of what weir prints and records, whatever it was given. */
#pragma once

#include "base/view.h"

/* A terminal acts on none of it but its line feeds. */
void require_printable(View text);

/* It is one JSON value, in UTF-8. */
void require_json(View text);
