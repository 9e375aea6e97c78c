#include "policy/registries/kind.h"

#define KINDS(ROW)         \
    ROW(NPM_REGISTRY)      \
    ROW(PYPI_REGISTRY)     \
    ROW(CARGO_REGISTRY)    \
    ROW(GO_REGISTRY)       \
    ROW(MAVEN_REGISTRY)    \
    ROW(RUBYGEMS_REGISTRY) \
    ROW(OCI_REGISTRY)      \
    ROW(GIT_REGISTRY)      \
    ROW(APT_REGISTRY)      \
    ROW(CONDA_REGISTRY)

#define DECLARE(kind) extern const RegistryKind kind;
#define POINT_TO(kind) &(kind),

KINDS(DECLARE)

const RegistryKind *const REGISTRY_KINDS[] = {KINDS(POINT_TO) NULL};

bool find_at_same_path(UNUSED SiteRole role, UNUSED View *path)
{
    return true;
}
