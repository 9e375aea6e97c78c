#include "proxy/tallies.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* Snapshots outlast weir's versions, and so must this layout. A key of 0 marks a free place. */
typedef struct TallySheet {
    Counter tally_keys[MOST_TALLIES], window_keys[MOST_WINDOWS];
    Tally tallies[MOST_TALLIES];
    RateWindow windows[MOST_WINDOWS];
} TallySheet;

int tallies_open(const char *path, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* With its blocks in hand, or a full disk would end the sidecar that next wrote to it. */
    if (fd >= 0 && (errno = posix_fallocate(fd, 0, sizeof(TallySheet))) == 0)
        return fd_take(&fd);
    fail_errno(error, "cannot open %s", path);
    return -1;
}

static TallySheet *sheet_of(Tallies *tallies)
{
    if (!tallies->sheet) {
        void *pages = mmap(NULL, sizeof(TallySheet), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        tallies->sheet = allocated(pages == MAP_FAILED ? NULL : pages);
    }
    return tallies->sheet;
}

bool tallies_share(Tallies *tallies, int fd, Error *error)
{
    const size_t size = sizeof(TallySheet);
    Counter *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return fail_errno(error, "cannot map the tallies");
    if (!tallies->sheet) {
        tallies->sheet = (TallySheet *)shared;
        return true;
    }
    const Counter *own = (const Counter *)tallies->sheet;
    for (size_t i = 0; i < size / sizeof *own; i++)
        if (own[i] != 0)
            shared[i] = own[i];
    return mremap(shared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, tallies->sheet) !=
               MAP_FAILED ||
           fail_errno(error, "cannot move the tallies");
}

void tallies_free(Tallies *tallies)
{
    if (tallies->sheet)
        munmap(tallies->sheet, sizeof(TallySheet));
    tallies->sheet = NULL;
}

/* Places are taken from the front, so that a few tallies touch few pages. `count` if full. */
static size_t find_place(Counter *keys, size_t count, View name)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint64_t key;
    memcpy(&key, allocated(SHA256((const uint8_t *)name.data, name.length, digest)), sizeof key);
    key |= 1;
    for (size_t place = 0; place < count; place++) {
        uint64_t found = keys[place];
        if ((found == 0 && atomic_compare_exchange_strong(&keys[place], &found, key)) ||
            found == key)
            return place;
    }
    return count;
}

Tally *tallies_find(Tallies *tallies, View name)
{
    TallySheet *sheet = sheet_of(tallies);
    size_t place = find_place(sheet->tally_keys, MOST_TALLIES, name);
    return place < MOST_TALLIES ? &sheet->tallies[place] : NULL;
}

RateWindow *tallies_find_window(Tallies *tallies, View name)
{
    TallySheet *sheet = sheet_of(tallies);
    size_t place = find_place(sheet->window_keys, MOST_WINDOWS, name);
    return place < MOST_WINDOWS ? &sheet->windows[place] : NULL;
}
