/*
 * A kind of registry: which requests its clients make for a download, which package each is about,
 * and how its metadata reads. Adding one is a file in this folder and a row in kinds.c.
 */
#pragma once

#include "base/body_filter.h"
#include "policy/packages/package.h"
#include "policy/rule.h"
#include "policy/url.h"
#include "policy/words.h"

/* A registry may lie at several URLs. Each role is a key of its entry in a policy. */
typedef enum {
    SITE_URL,
    SITE_FILES,
    SITE_TOKENS,
    SITE_CHECKSUMS,
    SITE_ROLES,
    SITE_STORAGE = SITE_ROLES, /* has only hosts, and no kind ever sees it */
} SiteRole;

typedef struct {
    const char *urls[SITE_ROLES];
} SiteUrls;

typedef struct Registry {
    const struct RegistryKind *kind;
    SiteUrls at, mirror;
    const struct Rules *storage; /* hosts to which it may redirect, besides the kind's */
    const Strings *push;         /* patterns of refs */
    const Ranges *addresses;
    Budget budget;
    bool foreign_credentials;
    const char *place;
    bool is_watched; /* it is not listed, and opens nothing, but its packages are judged */
    bool is_judged;  /* some package rule concerns its ecosystem */
    bool is_guarded; /* and one of them holds in observe mode too */
} Registry;

typedef struct Site {
    const Registry *registry;
    SiteRole role;
    Url url;                   /* its path has no final slash */
    const char *text;          /* likewise */
    const struct Site *mirror; /* where weir fetches instead, or NULL */
    bool is_mirror;
} Site;

/* A decoded path below a site, of letters, digits and a little punctuation. */
typedef struct {
    View items[24];
    size_t count;
} Segments;

typedef enum {
    RESOURCE_NONE,    /* outside the grammar */
    RESOURCE_INDEX,   /* about no one package */
    RESOURCE_LISTING, /* a package's versions */
    RESOURCE_DETAILS, /* about a package or one version: judged as a file is, but no download */
    RESOURCE_FILE,
} ResourceType;

/* What a request to a registry asks for. */
typedef struct {
    const Site *site;
    ResourceType type;
    Package package;
    bool has_links;         /* the response is text that may hold a mirror's URLs */
    bool body_is_checked;   /* by the kind's check_body */
    const Reason *refusal;  /* with RESOURCE_NONE: a better one than `not_a_download`, or NULL */
    bool is_judged_by_name; /* resolvers read it for versions that they do not use */
    /* Of a listing's checksum file. To filter that, weir asks for the path without this ending. */
    const char *digest_suffix;
    /* The path of an index of many packages that the client uses, by this request; or empty. */
    char catalogue[256];
} Resource;

static inline bool names_package(const Resource *resource)
{
    return resource->site && resource->type >= RESOURCE_LISTING;
}

/* What a kind's reader of metadata is given. It lasts as long as the reader. */
typedef struct {
    const Resource *resource;
    const char *content_type, *user_agent; /* of the response; of the guest. Never NULL */
    unsigned attempt;                      /* of a survey */

    /* For a survey. `published` is 0 where the metadata has no date. */
    void (*on_release)(void *context, const Package *release, Microseconds published);
    /* For a listing: why the release is refused, until the next call, or NULL. */
    const char *(*refusal)(void *context, const Package *release);
    void *context;
} MetadataSpec;

/* A response that gets a refusal in front of a client's user. */
typedef struct {
    /* These three come filled in. */
    int status;
    const Reason *reason;
    bool spares_other_versions; /* a package rule refused this version, and not the name */

    Buffer content_type, body;
    Buffer location; /* for a status that redirects */
} Wording;

/* How a kind sets up the guest's clients. */
typedef struct ClientSetup {
    /* The contents of a file in the guest, to add to. The result lasts until the next call. */
    Buffer *(*file)(struct ClientSetup *setup, const char *path);
    void (*variable)(struct ClientSetup *setup, const char *name, const char *value);
} ClientSetup;

#define GUEST_HOME "/root"
#define GUEST_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

typedef enum { BODY_UNDECIDED, BODY_ALLOWED, BODY_REFUSED } BodyCheck;

/* All but the first three may be left out. */
typedef struct RegistryKind {
    const char *name;
    const Ecosystem *ecosystem;

    /*
     * Fills in `resource`, which comes with its site and RESOURCE_NONE. Unless the kind
     * `reads_requests`, only the path is its business: anything but a GET or HEAD with no query and
     * no body is refused for it. Where several of a registry's sites hold the path, each is tried.
     */
    void (*recognise)(const Segments *path, const Request *request, Resource *resource);
    bool reads_requests;
    const char *audit_path; /* below which clients post what they installed */

    /* Where it is. */
    unsigned roles; /* a bit for each SiteRole that it has besides SITE_URL */
    /* Adds the URLs in the host client's user and system settings, each with a line feed. */
    void (*find_urls)(const Surroundings *surroundings, Buffer *urls);
    SiteUrls public; /* for when it finds none */
    /* Sets `path`, that of a registry's URL, to where the role lies on that host, if it does. */
    bool (*find_beside)(SiteRole role, View *path);
    /* Where a request need not start with the site's path: site_holds, site_add_mirrored_path. */
    bool (*locate)(const Site *site, View path, View *rest);
    void (*relocate)(const Site *site, View path, Buffer *out);
    const char *storage; /* host patterns to which its registries redirect, parted by spaces */
    /* Called for each of the policy's registries of the kind. `is_first` for the first. */
    void (*set_up_client)(const Registry *registry, bool is_first, ClientSetup *setup);
    /* Fails for an entry of the policy that cannot work. */
    bool (*check_entry)(const Registry *registry, Error *error);

    const struct LineFormat *lines; /* for release_lines.h */
    /* Passes a RESOURCE_LISTING on without the refused releases. NULL if it has no such form. */
    BodyFilter *(*filter_listing)(const MetadataSpec *spec);
    /*
     * A survey is weir's own request for a package's releases. This adds its path, from the slash
     * that follows the site of the role that it sets. A later attempt is made where the earlier one
     * failed or gave no dates. False when there are no more. A kind that only reads surveys is
     * given each of the catalogues that the guest's requests have named.
     */
    bool (*plan_survey)(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept);
    BodyFilter *(*read_survey)(const MetadataSpec *spec); /* which adds nothing */
    bool has_dates;                                       /* so it can enforce `min_age` */
    /* The response's field that names the version of a file that was asked for by a label. */
    const char *version_field;
    bool hosts_code; /* it has no releases: only `allow` and `deny` apply to its packages */

    /*
     * Judges a request's body, decompressed, before any of it is forwarded. It is asked again with
     * more while it is undecided, which it cannot be once the body `is_whole`. It may complete
     * `resource`. For a refusal it sets `reason`, and may add a `detail`.
     */
    BodyCheck (*check_body)(Resource *resource, View body, bool is_whole, const Reason **reason,
                            Buffer *detail);

    /* For any request to one of its sites. False leaves it to the usual wording. */
    bool (*word_refusal)(const Resource *resource, const Request *request, View user_agent,
                         View sentence, Wording *wording);
} RegistryKind;

/* A `find_beside` for a role that is a second host with the same contents. */
bool find_at_same_path(SiteRole role, View *path);

/* Ends in NULL. */
extern const RegistryKind *const REGISTRY_KINDS[];
