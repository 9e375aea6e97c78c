#include "supervisor/provision/apt.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "policy/registries/apt_sources.h"
#include "policy/registries/entries.h"
#include "policy/registries/settings.h"

#define MIRROR_LIST "mirror+file:"

/* Empty if the file cannot be read. */
static View read_settings(const char *path, Buffer *storage)
{
    return file_read(path, 16 * MIB, storage, &(Error){0}) ? buffer_view(storage) : (View){0};
}

static View without_slash(View url)
{
    return view_first(url, url.length - view_ends_with(url, VIEW("/")));
}

static bool is_url(View uri, const char *url)
{
    Url parsed;
    AUTO_BUFFER Buffer normal = {0};
    if (registry_parse_url(uri, &parsed, &(Error){0}))
        url_format(&parsed, &normal);
    return view_equals(without_slash(buffer_view(&normal)), without_slash(view_of(url)));
}

static bool leads_to(View uri, const char *url)
{
    if (!view_starts_with(uri, VIEW(MIRROR_LIST)))
        return is_url(uri, url);
    AUTO_FREE char *path = string_copy(view_after(uri, strlen(MIRROR_LIST)));
    AUTO_SETTINGS Buffer storage = {0};
    for (View mirrors = read_settings(path, &storage); apt_next_word(&mirrors, &uri);)
        if (is_url(uri, url))
            return true;
    return false;
}

static void add_stanza(AptSource source, const char *url, Buffer *out)
{
    source.fields[APT_URIS] = view_of(url);
    for (AptField field = 0; field < APT_FIELD_COUNT; field++) {
        View value = source.fields[field];
        if (value.length == 0)
            continue;
        bool own_lines = value.data[0] == ' ' || value.data[0] == '\t';
        buffer_format(out, "%s:%c", apt_field_name(field), own_lines ? '\n' : ' ');
        for (size_t i = 0; i < value.length; i++)
            buffer_add_byte(out, value.data[i] == ',' ? ' ' : value.data[i]);
        buffer_add_byte(out, '\n');
    }
    buffer_add_byte(out, '\n');
}

static void add_from_file(const char *path, const char *url, Buffer *out)
{
    AUTO_SETTINGS Buffer storage = {0};
    AptSource source;
    for (View text = read_settings(path, &storage); apt_next_source(view_of(path), &text, &source);)
        for (View uris = source.fields[APT_URIS], uri; apt_next_word(&uris, &uri);)
            if (leads_to(uri, url))
                add_stanza(source, url, out);
}

static void add_release(View os_release, const char *url, Buffer *out)
{
    View release = settings_value(os_release, "", "VERSION_CODENAME");
    if (release.length == 0)
        return;
    bool security = view_ends_with(without_slash(view_of(url)), VIEW("-security"));
    AUTO_FREE char *suite =
        string_format("%.*s%s", VIEW_ARGS(release), security ? "-security" : "");
    AptSource source = {{[APT_TYPES] = VIEW("deb"),
                         [APT_SUITES] = view_of(suite),
                         [APT_COMPONENTS] = VIEW("main")}};
    add_stanza(source, url, out);
}

void provision_apt_sources(const char *etc, const char *url, Buffer *out)
{
    size_t length_before = buffer_length(out);
    AUTO_FREE char *pattern = string_format("%s/apt/sources.list{,.d/*}", etc);
    glob_t found = {0};
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_from_file(found.gl_pathv[i], url, out);
    globfree(&found);
    AUTO_FREE char *release = string_format("%s/os-release", etc);
    AUTO_BUFFER Buffer storage = {0};
    if (buffer_length(out) == length_before)
        add_release(read_settings(release, &storage), url, out);
}

/* No link of the image's leads out of it, and nothing but a regular file is opened. */
static View read_in_image(const char *root, const char *path, Buffer *storage)
{
    AUTO_CLOSE int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    AUTO_CLOSE int file = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return (View){0};
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", file);
    return read_settings(link, storage);
}

void provision_apt_image_sources(const char *root, const char *url, Buffer *out)
{
    AUTO_BUFFER Buffer storage = {0};
    add_release(read_in_image(root, "etc/os-release", &storage), url, out);
}
