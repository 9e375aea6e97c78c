/* Where a policy's registries lie, and the rules that stand for them. */
#pragma once

#include "policy/registries/entries.h"

/* `(Sites){0}` is empty. */
typedef struct {
    Site **items;
    size_t count;
    Rules *open;     /* allow rules: for the listed registries' sites, and for their storage */
    Rules *known;    /* for every site, watched ones too */
    RuleIndex index; /* of `known` */
} Sites;

void sites_add(Sites *sites, const Registries *registries, Arena *arena, Remarks *remarks);

/* Makes the rules, once all have been added. */
void sites_finish(Sites *sites, Arena *arena);
void sites_free(Sites *sites);

/* Its own port or, since a web server mostly has the same files on 80 and 443, the other. */
bool site_serves_port(const Site *site, uint16_t port);
