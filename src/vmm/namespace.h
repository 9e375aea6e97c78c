/* The `namespace` isolation: the guest agent in a jail, on the host's kernel. */
#pragma once

#include "vmm/isolation.h"

extern const Isolation NAMESPACE_ISOLATION;
