#include "proxy/packages/catalogues.h"

#include "proxy/packages/packages.h"

/* Of all the lines, each "SITE PATH". */
#define CATALOGUES_LIMIT (8 * KIB)

void catalogues_note(Sidecar *sidecar, const Resource *resource)
{
    if (!resource->catalogue[0])
        return;
    Buffer *known = &packages_of(sidecar)->catalogues;
    AUTO_BUFFER Buffer line = {0};
    buffer_format(&line, "%s %s\n", resource->site->text, resource->catalogue);
    if (buffer_length(known) < CATALOGUES_LIMIT &&
        !view_contains(buffer_view(known), buffer_view(&line)))
        buffer_add(known, buffer_view(&line));
}

bool catalogues_find(Sidecar *sidecar, const Site *site, unsigned number, Buffer *path)
{
    View rest = buffer_view(&packages_of(sidecar)->catalogues);
    for (View line, url, found; view_next(&rest, '\n', &line);) {
        view_cut(line, ' ', &url, &found);
        if (view_equals(url, view_of(site->text)) && number-- == 0) {
            buffer_add(path, found);
            return true;
        }
    }
    return false;
}
