#include "vmm/workspace/git_config.h"

#include <ctype.h>

/* The next byte; at the end, a line's end. */
static char take(View *rest)
{
    if (view_starts_with(*rest, VIEW("\r\n")))
        *rest = view_after(*rest, 1);
    char byte = (char)(rest->length > 0 ? rest->data[0] : '\n');
    *rest = view_after(*rest, 1);
    return byte;
}

static void skip_line(View *rest)
{
    while (take(rest) != '\n')
        continue;
}

static void read_name(View *rest, Buffer *out)
{
    while (rest->length > 0 && (isalnum((unsigned char)rest->data[0]) || rest->data[0] == '-'))
        buffer_add_byte(out, ascii_lower(take(rest)));
}

static void read_section(GitConfig *config)
{
    buffer_truncate(&config->section, 0);
    read_name(&config->rest, &config->section);
    bool quoted = false;
    for (char byte; (byte = take(&config->rest)) != '\n' && (quoted || byte != ']');)
        if (byte == '"')
            quoted = !quoted;
        else if (byte == '\\')
            take(&config->rest);
}

static void read_value(View *rest, Buffer *out)
{
    bool quoted = false;
    size_t kept = 0; /* the length without blanks at the end */
    for (char byte; (byte = take(rest)) != '\n';) {
        if (!quoted && (byte == '#' || byte == ';')) {
            skip_line(rest);
            break;
        }
        if (!quoted && isspace((unsigned char)byte)) {
            if (kept > 0)
                buffer_add_byte(out, byte);
            continue;
        }
        if (byte == '"')
            quoted = !quoted;
        else if (byte != '\\')
            buffer_add_byte(out, byte);
        else if ((byte = take(rest)) != '\n')
            buffer_add_byte(out, (char)(byte == 'n' ? '\n' : byte == 't' ? '\t' : byte));
        kept = buffer_length(out);
    }
    buffer_truncate(out, kept);
}

static void read_setting(GitConfig *config)
{
    buffer_truncate(&config->key, 0);
    buffer_truncate(&config->value, 0);
    buffer_format(&config->key, "%s.", buffer_string(&config->section));
    read_name(&config->rest, &config->key);
    char byte;
    while ((byte = take(&config->rest)) == ' ' || byte == '\t')
        continue;
    if (byte == '=')
        read_value(&config->rest, &config->value);
    else if (byte != '\n')
        skip_line(&config->rest);
}

bool git_config_next(GitConfig *config)
{
    while (config->rest.length > 0) {
        if (isalpha((unsigned char)config->rest.data[0])) {
            read_setting(config);
            return true;
        }
        char byte = take(&config->rest);
        if (byte == '[')
            read_section(config);
        else if (byte == '#' || byte == ';')
            skip_line(&config->rest);
    }
    return false;
}

void git_config_free(GitConfig *config)
{
    buffer_free(&config->section);
    buffer_free(&config->key);
    buffer_free(&config->value);
}
