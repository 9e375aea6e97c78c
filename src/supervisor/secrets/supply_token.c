/* An OAuth 2 token, which is minted with another supply's secret. */
#include "supervisor/secrets/supply_kinds.h"

typedef struct {
    Supply supply;
    MintSpec spec;
    const Supply *client_secret, *parent_login;
    Mint *mint;
} TokenSupply;

static void on_done(void *context, View bytes, Microseconds lifetime, const Error *error)
{
    TokenSupply *token = context;
    Supply *supply = &token->supply;
    AUTO_VALUE Value value = {.expires = lifetime > 0 ? clock_wall() + lifetime : 0};
    Error fault = error ? *error : (Error){0};
    bool is_good = !error && value_parse(bytes, supply->spec.rule, supply->subject, &value, &fault);
    mint_free(token->mint);
    token->mint = NULL;
    if (is_good)
        supply_deliver(supply, &value);
    else
        supply_fail(supply, &fault);
}

static void fetch(Supply *supply)
{
    TokenSupply *token = (TokenSupply *)supply;
    if (token->client_secret->state == SECRET_FAILED) {
        supply_fail(supply, &token->client_secret->fault);
        return;
    }
    MintSpec spec = token->spec;
    spec.client_secret = buffer_view(&token->client_secret->value.secret);
    if (token->parent_login)
        spec.parent_login = buffer_view(&token->parent_login->value.secret);
    token->mint = mint_start(&spec, on_done, token);
}

static void release(Supply *supply)
{
    TokenSupply *token = (TokenSupply *)supply;
    mint_free(token->mint);
    token->mint = NULL;
}

void supply_token_replace(Supply *supply)
{
    release(supply);
    evtimer_del(supply->expiry);
    supply->is_fetching = false;
    supply_hold(supply);
    supply_fetch(supply);
}

Supply *supply_token_new(SupplySpec spec, MintSpec mint, const Supply *client_secret,
                         const Supply *parent_login)
{
    static const SupplyKind KIND = {fetch, release};
    TokenSupply *token = supply_new(sizeof *token, &KIND, spec, "the token endpoint's answer");
    token->spec = mint;
    token->client_secret = client_secret;
    token->parent_login = parent_login;
    return &token->supply;
}
