/* Descriptors that pass from one of weir's processes to another. */
#pragma once

#include "base/common.h"

/* One byte and a descriptor, over a blocking socket. Each sets errno, unless the peer has gone. */
bool fd_send(int socket, int fd) MUST_USE;
int fd_receive(int socket) MUST_USE;

/* Closes every descriptor from 3 up that is not among these. */
void close_all_but(const int *kept, size_t count);
