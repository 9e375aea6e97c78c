#include "support/output.h"

#include "base/json_read.h"
#include "base/text.h"
#include "support/fuzz.h"

void require_printable(View text)
{
    while (text.length > 0) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        REQUIRE(length > 0);
        REQUIRE(character == '\n' || !text_is_control(character));
        text = view_after(text, length);
    }
}

void require_json(View text)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    REQUIRE(text_is_utf8(text));
    REQUIRE(json_read(&tree, text, &(Error){0}));
}
