/* Guests that speak HTTP/2, through the whole pipeline to origins of either version, and back. */
#include "support/fuzz.h"
#include "support/script.h"

void fuzz(View input)
{
    script_play(input, true);
}
