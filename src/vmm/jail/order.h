/* A jail's description, on its way from the caller to a freshly executed warden. */
#pragma once

#include "base/buffer.h"
#include "vmm/jail.h"

typedef struct {
    JailSpec spec;
    MachineSpec machine; /* without `warn` */
    Gateway gateway;
    int caller, report; /* the warden's socket, and the file that holds its JailReport */
} JailOrder;

void jail_order_write(Buffer *out, const JailSpec *spec, int caller, int report);

/* What the order then points to is never freed. */
void jail_order_read(JailOrder *order, View bytes);

/* The descriptors that it names; some may be -1. The caller frees the list. */
int *jail_order_fds(const JailSpec *spec, int caller, int report, size_t *count) MUST_USE;
