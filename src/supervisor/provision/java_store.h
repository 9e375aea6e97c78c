/* A trust store in Java's JKS format, made without Java and without parsing a certificate. */
#pragma once

#include "base/buffer.h"

/* Fills the empty `store` with each certificate of the PEM `bundle`, under the usual password. */
void java_store_write(View bundle, Buffer *store);
