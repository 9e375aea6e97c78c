/* A refusal in the form in which an AWS SDK expects its service's errors, so that it shows it. */
#pragma once

#include "proxy/http/message.h"

/* Adds the body and returns its type, or NULL if the request has no AWS signature. */
const char *aws_word_error(const Head *request, const char *code, View message, Buffer *body);
