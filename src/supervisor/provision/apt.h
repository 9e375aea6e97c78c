/* The guest's apt sources. A policy gives only a URL; the suites and keys are the host's for it. */
#pragma once

#include "base/buffer.h"

/*
 * Adds a stanza to `out` for each source under the host's `etc` folder that has this URL, with no
 * password. Where there is none, it is taken for a mirror of the host's own release.
 */
void provision_apt_sources(const char *etc, const char *url, Buffer *out);

/* For an image, the URL is taken for a mirror of the release that it names, with its own keys. */
void provision_apt_image_sources(const char *root, const char *url, Buffer *out);
