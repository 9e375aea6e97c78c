/* What runsc is given to run: an OCI bundle whose root is the jail's, with the agent in it. */
#pragma once

#include "base/buffer.h"
#include "vmm/isolation.h"

/* The bundle's config.json. */
void gvisor_bundle_describe(const MachineSpec *spec, Buffer *out);

/*
 * For the first process of a jail that nests. It moves into a root of its own, which is the bundle.
 * The jail's root is only one folder there, so runsc's files are out of the guest's reach and out
 * of snapshots, and runsc reads nothing that a guest or an image has written.
 */
bool gvisor_bundle_enter(View description, Error *error) MUST_USE;
