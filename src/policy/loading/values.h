/* A policy's scalars: how each is checked, held and written. Comments name the field's type. */
#pragma once

#include "policy/loading/schema.h"

/* values.c */
extern const Type TEXT_TYPE, LINES_TYPE;                            /* const char * */
extern const Type SWITCH_TYPE;                                      /* bool */
extern const Type RESOLVE_TYPE;                                     /* Resolve */
extern const Type VERSION_TYPE, COUNT_TYPE, SIZE_TYPE, MEMORY_TYPE; /* uint64_t */
extern const Type DURATION_TYPE;                                    /* Microseconds */
extern const Type ISOLATION_TYPE;                                   /* const char * */
extern const Type MODE_TYPE;                                        /* Mode */

/* values_network.c */
extern const Type HOST_TYPE;                         /* HostPattern */
extern const Type PORT_TYPE;                         /* uint16_t */
extern const Type RANGE_TYPE;                        /* Range */
extern const Type PROTOCOL_TYPE;                     /* Protocol */
extern const Type PROVIDER_TYPE;                     /* Provider */
extern const Type METHOD_TYPE, PATH_TYPE;            /* const char * */
extern const Type REGISTRY_KIND_TYPE;                /* const RegistryKind * */
extern const Type REGISTRY_URL_TYPE, PROXY_URL_TYPE; /* const char * */

/* values_secret.c. A secret may have been put there, so their messages quote at most a path. */
extern const Type NAME_TYPE, VARIABLE_TYPE, FILE_TYPE; /* const char * */
extern const Type AUTHORITIES_TYPE;                    /* Authorities */

/* For `forms`. Any number may be in quotes. */
#define TEXT_FORM(pattern) "{\"type\":\"string\",\"pattern\":\"" pattern "\"}"
#define NUMBER_FORMS(most) \
    "[{\"type\":\"integer\",\"minimum\":1,\"maximum\":" #most "}," TEXT_FORM("^[0-9]+$") "]"

/* For the types that hold a string. */
bool keep_text(Reader *reader, View text, void *field, Error *error);
bool keep_choice(View text, const char *const *choices, void *field, Error *error);
void write_text(Json *json, const void *field);
#define STRING_TYPE(parser)                                            \
    {                                                                  \
        .size = sizeof(char *), .parse = (parser), .write = write_text \
    }
