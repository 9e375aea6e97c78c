/* What a request says of its AWS signature. The signature itself is never looked at. */
#pragma once

#include "proxy/http/message.h"

typedef enum { AWS_UNSIGNED, AWS_V2, AWS_V4, AWS_V4A } AwsScheme;

enum { AWS_NAME_SIZE = 64, AWS_KEY_ID_SIZE = 256 };

/* It owns its texts. One that is missing, too long or oddly spelled is empty. */
typedef struct {
    AwsScheme scheme;
    bool in_query; /* a presigned URL */
    char key_id[AWS_KEY_ID_SIZE];
    char region[AWS_NAME_SIZE], service[AWS_NAME_SIZE];
} AwsClaim;

AwsClaim aws_claim_of(const Head *request);

/* Adds the names of the headers that were signed, parted by semicolons. */
void aws_add_signed_headers(const Head *request, const AwsClaim *claim, Buffer *out);

/* Whether the service is S3 under one of its names, and so has S3's paths, payloads and errors. */
bool aws_is_s3(const AwsClaim *claim);
