#include "policy/registries/conda_settings.h"

#include "base/json_read.h"
#include "policy/loading/document.h"
#include "policy/registries/settings.h"
#include "policy/url.h"
#include "policy/words.h"

enum { SETTINGS_LIMIT = MIB, FILE_LIMIT = 64 };

/* A later one overrides. An environment's own is left out, as it may lie in a project. */
static const SettingsPlace PLACES[] = {
    {NULL, "/etc/conda"},       {NULL, "/var/lib/conda"}, {"XDG_CONFIG_HOME", "/conda"},
    {"HOME", "/.config/conda"}, {"HOME", "/.conda"},
};

typedef struct {
    const Surroundings *surroundings;
    Arena arena;
    Node files[FILE_LIMIT];
    size_t count;
} Settings;

static void read_file(Settings *settings, const char *variable, View path)
{
    AUTO_SETTINGS Buffer storage = {0};
    View text = settings_read(settings->surroundings, variable, path, &storage);
    Node root;
    if (text.length > 0 && settings->count < FILE_LIMIT &&
        document_parse(text, SETTINGS_LIMIT, &settings->arena, &root, &(Error){0}))
        settings->files[settings->count++] = root;
}

static void read_place(Settings *settings, const char *start, const char *folder)
{
    AUTO_BUFFER Buffer paths = {0}, pattern = {0};
    buffer_format(&paths, "%s%s/.condarc\n%s%s/condarc\n", start, folder, start, folder);
    buffer_format(&pattern, "%s%s/condarc.d/*.y*ml", start, folder);
    settings->surroundings->find_files(buffer_string(&pattern), &paths);
    for (View rest = buffer_view(&paths), path; view_next(&rest, '\n', &path);)
        read_file(settings, NULL, path);
}

static void read_files(Settings *settings)
{
    for (size_t i = 0; i < COUNT(PLACES); i++) {
        const char *start =
            PLACES[i].variable ? settings->surroundings->variable(PLACES[i].variable) : "";
        if (start)
            read_place(settings, start, PLACES[i].path);
    }
    read_file(settings, "HOME", VIEW("/.condarc"));
    read_file(settings, "HOME", VIEW("/.mambarc"));
    read_file(settings, "CONDARC", VIEW(""));
    read_file(settings, "MAMBARC", VIEW(""));
}

/* The value of `key`, or of its entry `name` if that is not empty, in the last file with one. */
static const Node *setting(const Settings *settings, const char *key, View name)
{
    for (size_t i = settings->count; i-- > 0;) {
        const Node *value = node_member(&settings->files[i], view_of(key));
        value = name.length > 0 ? node_member(value, name) : value;
        if (value)
            return value;
    }
    return NULL;
}

/* A token stands in the path, as /t/TOKEN/, and would go into the policy and the guest. */
static void add_url(View url, Buffer *urls)
{
    size_t position = 0;
    for (View segment; view_next(&url, '/', &segment); position++) {
        if (position >= 3 && is_one_of(segment, "t") && view_contains(url, VIEW("/")))
            view_next(&url, '/', &segment);
        else
            buffer_format(urls, "%s%.*s", position ? "/" : "", VIEW_ARGS(segment));
    }
    buffer_add_byte(urls, '\n');
}

/* False for a name that only the client's built-in default can place. */
static bool add_channel(const Settings *settings, View name, Buffer *urls)
{
    if (view_contains(name, VIEW("://"))) {
        add_url(name, urls);
        return true;
    }
    if (name.length == 0 || strchr("/.~", name.data[0]) || is_one_of(name, "local nodefaults"))
        return true;
    View owner, label;
    view_cut(name, '/', &owner, &label);
    View base = node_text(setting(settings, "custom_channels", name));
    if (base.length == 0)
        base = node_text(setting(settings, "custom_channels", owner));
    if (base.length == 0)
        base = view_of(settings->surroundings->variable("CONDA_CHANNEL_ALIAS"));
    if (base.length == 0)
        base = node_text(setting(settings, "channel_alias", (View){0}));
    if (base.length == 0)
        return false;
    AUTO_SETTINGS Buffer url = {0};
    base = without_final_slash(base);
    buffer_format(&url, "%.*s/%.*s", VIEW_ARGS(base), VIEW_ARGS(name));
    add_url(buffer_view(&url), urls);
    return true;
}

/* A name may stand for several channels. */
static bool add_channels(const Settings *settings, View name, Buffer *urls)
{
    bool is_defaults = is_one_of(name, "defaults");
    const Node *group = is_defaults ? setting(settings, "default_channels", (View){0})
                                    : setting(settings, "custom_multichannels", name);
    if (!group || group->kind != NODE_LIST)
        return !is_defaults && add_channel(settings, name, urls);
    bool are_placed = true;
    for (size_t i = 0; i < group->count; i++)
        are_placed &= add_channel(settings, node_text(&group->children[i]), urls);
    return are_placed;
}

/* The lists of all files count, the last file's first. */
static bool add_listed(const Settings *settings, Buffer *urls)
{
    bool are_placed = true;
    View names = view_of(settings->surroundings->variable("CONDA_CHANNELS"));
    for (View name; view_next(&names, ',', &name);)
        are_placed &= add_channels(settings, view_trim(name), urls);
    for (size_t file = settings->count; file-- > 0;) {
        const Node *list = node_member(&settings->files[file], VIEW("channels"));
        for (size_t i = 0; list && list->kind == NODE_LIST && i < list->count; i++)
            are_placed &= add_channels(settings, node_text(&list->children[i]), urls);
    }
    return are_placed;
}

/* `info` has a URL for each platform of each channel. */
static bool ask_client(const Surroundings *surroundings, const char *client, Buffer *urls)
{
    AUTO_SETTINGS Buffer output = {0};
    AUTO_JSON_TREE JsonTree tree = {0};
    if (!surroundings->ask_client((const char *const[]){client, "info", "--json", NULL}, &output))
        return false;
    const JsonValue *list =
        json_member(json_read(&tree, buffer_view(&output), &(Error){0}), "channels");
    View noarch = VIEW("/noarch");
    for (const JsonValue *url = NULL; (url = json_next(list, url));)
        if (view_ends_with(url->text, noarch))
            add_url(view_first(url->text, url->text.length - noarch.length), urls);
    return list != NULL;
}

void conda_find_channels(const Surroundings *surroundings, Buffer *urls)
{
    static const char *const CLIENTS[] = {"micromamba", "mamba", "conda"}; /* quickest first */
    Settings settings = {.surroundings = surroundings};
    size_t length_before = buffer_length(urls);
    read_files(&settings);
    bool is_settled = add_listed(&settings, urls) && buffer_length(urls) > length_before;
    arena_free(&settings.arena);
    for (size_t i = 0; i < COUNT(CLIENTS) && !is_settled; i++)
        is_settled = ask_client(surroundings, CLIENTS[i], urls);
}
