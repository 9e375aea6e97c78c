/* A jail's /etc: a few files of its own, and those of the host's that programs need to work. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/guest/network_files.h"
#include "vmm/jail/build.h"
#include "vmm/jail/tree_copy.h"
#include "vmm/mounts.h"

#define APT_SETTINGS "etc/apt/apt.conf.d"
enum { FIRST_PERSON = 1000, NOBODY = 65534 };

// clang-format off
/* Nothing that is a usual place for a password, a token or a proxy; and only if it is public. */
static const char *const TAKEN[] = {
    "*-release", "adduser.conf", "bash.bashrc", "ca-certificates.conf", "crypto-policies",
    "debconf.conf", "debian_version", "deluser.conf", "fpc*.cfg", "gai.conf", "groff",
    "host.conf", "inputrc", "java-*", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "locale.alias",
    "localtime", "login.defs", "magic", "manpath.config", "mime.types", "netconfig", "networks",
    "pam.d", "profile", "protocols", "python3*", "rpc", "services", "shells", "terminfo",
    "timezone", "ucf.conf",
};

static const char *const TAKEN_FROM_FOLDERS[] = {
    "/etc/apt/keyrings", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d", "/etc/dpkg/origins",
    "/etc/maven/logging", "/etc/maven/m2.conf", "/etc/security/limits.conf",
    "/etc/security/pam_env.conf", "/etc/ssl/openssl.cnf", "/etc/vim/vimrc",
};

static const char *const FOLDERS[] = {
    "etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d",
    "etc/ca-certificates/update.d", "etc/default", "etc/dpkg/dpkg.cfg.d", "etc/maven",
    "etc/profile.d", "etc/security", "etc/skel", "etc/ssl/certs", "etc/vim",
    "var/cache/apt/archives/partial", "var/cache/debconf", "var/lib/apt/lists/partial",
    "var/lib/ucf/cache", "var/log/apt",
};

static const char NAME_SERVICES[] = "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n";

/* apt's downloads need no user of their own here, and an ordinary caller's jail has none. */
static const char APT_AS_ROOT[] = "APT::Sandbox::User \"root\";\n";

/* A setuid program's chmod did nothing (jail/filter.h), so dpkg has left it with no mode at all. */
static const char MEND_MODES[] =
    "DPkg::Post-Invoke { \"find /usr/bin /usr/sbin -type f -perm 0 -exec chmod 755 {} +\"; };\n";

/* dpkg makes a hard link to each file that it replaces, which only the file's owner may do. */
static const char OWN_OLD_FILES[] =
    "while read -r archive; do\n"
    "    package=$(dpkg-deb --field \"$archive\" Package)\n"
    "    for list in /var/lib/dpkg/info/\"$package\".list /var/lib/dpkg/info/\"$package\":*.list\n"
    "    do\n"
    "        [ -f \"$list\" ] && cat \"$list\" && ls \"${list%list}\"*\n"
    "    done\n"
    "done | while read -r file; do\n"
    "    [ -f \"$file\" ] && [ ! -L \"$file\" ] && [ ! -O \"$file\" ] &&\n"
    "        cp \"$file\" \"$file.own\" && mv -f \"$file.own\" \"$file\"\n"
    "done\n"
    "exit 0\n";
// clang-format on

static bool is_taken(const char *name)
{
    for (size_t i = 0; i < COUNT(TAKEN); i++)
        if (fnmatch(TAKEN[i], name, 0) == 0)
            return true;
    return false;
}

static bool take(const Table *secrets, const char *path, Error *error)
{
    return tree_copy(&(TreeCopy){.only_public = true, .skipped = secrets}, path, AT_FDCWD, path + 1,
                     error);
}

static bool take_from_host(const Table *secrets, Error *error)
{
    AUTO_LISTING DIR *listing = opendir("/etc");
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_FREE char *path = is_taken(entry->d_name) ? path_from("/etc", entry->d_name) : NULL;
        if (path && !take(secrets, path, error))
            return false;
    }
    for (size_t i = 0; i < COUNT(TAKEN_FROM_FOLDERS); i++)
        if (!take(secrets, TAKEN_FROM_FOLDERS[i], error))
            return false;
    return true;
}

/* Packages refer to the system's accounts. People's accounts, and group members, stay outside. */
static bool write_accounts(const char *path, const char *root, bool are_users, Error *error)
{
    AUTO_BUFFER Buffer host = {0};
    AUTO_BUFFER Buffer out = {0};
    if (!file_read(path, 64 * MIB, &host, error))
        return false;
    buffer_add(&out, view_of(root));
    View lines = buffer_view(&host);
    for (View line; view_next(&lines, '\n', &line);) {
        enum { NAME, PASSWORD, ID, GROUP, COMMENT, HOME, SHELL, FIELDS };
        View fields[FIELDS] = {0};
        for (size_t i = 0; i < FIELDS; i++)
            view_cut(line, ':', &fields[i], &line);
        uint64_t id;
        if (!view_to_number(fields[ID], &id) || id == 0 || (id >= FIRST_PERSON && id != NOBODY))
            continue;
        buffer_format(&out, "%.*s:*:%.*s:", VIEW_ARGS(fields[NAME]), VIEW_ARGS(fields[ID]));
        if (are_users)
            buffer_format(&out, "%.*s::%.*s:%.*s", VIEW_ARGS(fields[GROUP]),
                          VIEW_ARGS(fields[HOME]), VIEW_ARGS(fields[SHELL]));
        buffer_add_byte(&out, '\n');
    }
    return file_write(path + 1, buffer_view(&out), 0644, error);
}

/* An image may have anything under that name, most often a link. */
static bool replace_file(int folder, const char *name, const char *contents, Error *error)
{
    if (unlinkat(folder, name, 0) != 0 && errno == EISDIR)
        folder_remove(folder, name);
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (file >= 0 && fd_write_all(file, view_of(contents))) ||
           fail_errno(error, "cannot write the sandbox's %s", name);
}

static bool help_apt(const JailBuild *build, Error *error)
{
    AUTO_CLOSE int settings = open_exactly(AT_FDCWD, APT_SETTINGS "/");
    if (settings < 0)
        return true;
    if (!build->spec->writable_layer)
        return replace_file(settings, "00sandbox", APT_AS_ROOT, error);
    if (!replace_file(settings, "00sandbox", APT_AS_ROOT, error) ||
        !replace_file(settings, "00mend-modes", MEND_MODES, error))
        return false;
    return !build->skeleton ||
           (replace_file(settings, "../own-old-files", OWN_OLD_FILES, error) &&
            replace_file(settings, "00own-old-files",
                         "DPkg::Pre-Install-Pkgs { \"sh /etc/apt/own-old-files\"; };\n", error));
}

static bool fill_from_host(const JailBuild *build, int etc, Error *error)
{
    for (size_t i = 0; i < COUNT(FOLDERS); i++)
        if (!folder_make(FOLDERS[i], 0755, error))
            return false;
    Table secrets = jail_build_secrets(build);
    bool taken = take_from_host(&secrets, error);
    table_free(&secrets);
    return taken && replace_file(etc, "nsswitch.conf", NAME_SERVICES, error) &&
           write_accounts("/etc/passwd", "root:*:0:0:root:/root:/bin/bash\n", true, error) &&
           write_accounts("/etc/group", "root:*:0:\n", false, error);
}

bool jail_build_etc(const JailBuild *build, Error *error)
{
    if (build->spec->snapshot) /* which has all of this, as the guest left it */
        return true;
    AUTO_CLOSE int etc = open_exactly(AT_FDCWD, "etc/");
    for (size_t i = 0; i < COUNT(NETWORK_FILES); i++)
        if (!replace_file(etc, NETWORK_FILES[i].name, NETWORK_FILES[i].contents, error))
            return false;
    return (jail_is_on_image(build->spec) || fill_from_host(build, etc, error)) &&
           help_apt(build, error);
}
