/*
 * weir's own requests for a survey. An inquiry stands where the guest's end would, so each of its
 * requests is judged, mirrored, given credentials and recorded like any other. It makes the
 * attempts that the kind plans, and follows their redirects.
 */
#pragma once

#include "proxy/packages/fetch.h"

/* The most that a metadata document may have, decompressed. */
#define METADATA_LIMIT (256 * MIB)

/* None is called from within a function below. */
typedef struct {
    void (*on_release)(void *context, const Package *release, Microseconds published);
    /* An attempt has been read to its end, or has failed. Returns whether that will do. */
    bool (*on_attempt)(void *context, bool is_read);
    /* With a fault if no attempt could be read. The inquiry is gone after it. */
    void (*on_end)(void *context, const char *fault);
} InquiryHandler;

Inquiry *inquiry_start(const Exchange *asker, const Resource *resource,
                       const InquiryHandler *handler, void *context) MUST_USE;

/* Its handler is called no more. */
void inquiry_abandon(Inquiry *inquiry);

/* For the pipeline of its requests. */
const Referral *inquiry_referral(const Inquiry *inquiry);
void inquiry_on_response(Inquiry *inquiry, Head *response);
