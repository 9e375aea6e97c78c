/* weir policy import */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/policy/subcommands.h"
#include "policy/import/import.h"

#define PRODUCT_NAMES "e2b, vercel, daytona or modal"

/* Never into a file that is there, which may have another mode or owner, or be a link. */
static bool write_secret(const SecretFile *file, Error *error)
{
    AUTO_CLOSE int fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot make %s as a new file", file->path);
    if (fd_write_all(fd, file->secret))
        return true;
    fail_errno(error, "cannot write %s", file->path);
    unlink(file->path);
    return false;
}

static void remove_secrets(const Import *import, size_t count)
{
    for (size_t i = 0; i < count; i++)
        unlink(import->files[i].path);
}

/* All or none. */
static bool write_secrets(const Import *import, const char *folder, Error *error)
{
    if (import->file_count > 0 && !folder_make(folder, 0700, error))
        return false;
    for (size_t i = 0; i < import->file_count; i++) {
        if (!write_secret(&import->files[i], error)) {
            remove_secrets(import, i);
            return false;
        }
    }
    return true;
}

/* Absolute, since nobody knows where the policy will be saved. */
static char *find_secrets_folder(const char *given, Error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here) {
        fail_errno(error, "cannot find the current folder");
        return NULL;
    }
    AUTO_FREE char *folder = path_from(here, given);
    AUTO_BUFFER Buffer shown = {0};
    text_add_printable(&shown, view_of(folder));
    if (given[0] && view_equals(buffer_view(&shown), view_of(folder)))
        return string_copy(view_of(folder));
    fail(error, "--secrets takes a folder whose path is plain text");
    return NULL;
}

static int run_import(const Arguments *arguments)
{
    Error error;
    const char *from = argument(arguments, "from"), *secrets = argument(arguments, "secrets");
    ImportSpec spec = {.product = from ? import_find_product(view_of(from), &error) : NULL};
    if (!from)
        fail(&error, "say whose settings these are: --from " PRODUCT_NAMES);
    else if (!spec.product)
        fail_while(&error, "--from");
    AUTO_FREE char *folder = spec.product && secrets ? find_secrets_folder(secrets, &error) : NULL;
    if (!spec.product || (secrets && !folder))
        return complain(EXIT_MISUSE, &error);

    const char *path = argument_operands(arguments)[0];
    bool is_input = strcmp(path, "-") == 0;
    AUTO_WIPE Buffer text = {0};
    spec.name = is_input ? "standard input" : path;
    if (is_input ? !fd_read_all(STDIN_FILENO, spec.name, IMPORT_SIZE_LIMIT, &text, &error)
                 : !file_read(path, IMPORT_SIZE_LIMIT, &text, &error))
        return complain(EXIT_NO, &error);
    spec.text = buffer_view(&text);
    spec.secrets_folder = folder;

    AUTO_IMPORT Import import = {0};
    AUTO_REMARKS Remarks remarks = {0};
    if (!import_policy(spec, &import, &remarks)) {
        say_remarks(&remarks);
        return EXIT_NO;
    }
    if (!write_secrets(&import, folder, &error))
        return complain(EXIT_NO, &error);
    for (size_t i = 0; i < import.note_count; i++)
        say(import.notes[i]);
    int status = print_result(&import.policy, EXIT_YES);
    if (status != EXIT_YES)
        remove_secrets(&import, import.file_count);
    return status;
}

const Subcommand POLICY_IMPORT = {
    .name = "import",
    .summary = "Prints another product's network settings as a policy that allows no more.",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            {"from", "KIND", PRODUCT_NAMES "; FILE is its JSON, or - for standard input", false},
            {"secrets", "DIR", "save the source's secrets there, in place of naming variables",
             false},
            {0},
        },
    .example = "weir policy import --from e2b sandbox.json > policy.yaml",
    .run = run_import,
};
