/* The entries of a policy's `registries`, completed from the settings of this host's clients. */
#pragma once

#include "policy/registries/kind.h"

typedef LIST_OF(Registry) Registries;

extern const Type REGISTRY_TYPE;

/* The kind's URLs on this host, in normal form and without userinfo, each with a line feed. */
void registry_find_urls(const RegistryKind *kind, const Surroundings *surroundings, Buffer *urls);

/* Whether a registry can have this URL. It may still hold userinfo. */
bool registry_parse_url(View text, Url *url, Error *error) MUST_USE;

/* Replaces each entry that has no URL by one for each URL that the host has. */
void registries_resolve(Reader *reader, Registries **registries);

/* Unless the kind is `listed`, adds the registries of this host's client as watched entries. */
void registries_of_host(Reader *reader, const RegistryKind *kind, const Registries *listed,
                        Buffer *entries);

/* Each kind's public registry, as a watched entry. */
Registries *registries_in_public(Arena *arena);
