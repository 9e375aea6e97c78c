/* What git and oci share: the path of the registry's URL is the start of its packages' names. */
#pragma once

#include "policy/path.h"
#include "policy/registries/kind.h"
#include "policy/scan.h"

/* The URL that names its packages, even when a mirror is asked directly. It has no final slash. */
static inline Url registry_home(const Registry *registry)
{
    Url url = {0};
    Error ignored; /* it was checked at load */
    if (url_parse(view_of(registry->at.urls[SITE_URL]), &url, &ignored))
        url.path = without_final_slash(url.path);
    return url;
}

/* Takes `start` off `path` if it is there, in any letter case and with any escapes. */
static inline bool take_path_start(View *path, View start)
{
    View rest = *path;
    while (start.length > 0)
        if (rest.length == 0 ||
            ascii_lower(path_take_byte(&rest)) != ascii_lower(path_take_byte(&start)))
            return false;
    *path = rest;
    return true;
}

extern const RegistryKind GIT_REGISTRY;
