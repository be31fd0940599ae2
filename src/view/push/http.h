/* A POST through libcurl, which is loaded on first use. TLS is verified, and redirects are not
 * followed. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/error.h"

struct http_settings {
    const char *user_and_password, *token, *tenant, *authorities; /* each may be NULL */
    const atomic_bool *gives_up; /* ends a request that is under way */
};

struct http_client;

struct error *http_client_create(const struct http_settings *settings,
                                 struct http_client **result) MUST_CHECK;
void http_client_destroy(struct http_client *client);
/* Returns the status, or 0 if none came. Unless it is a success, sets `*problem`, which the caller
 * frees. */
long http_post(struct http_client *client, const char *url, const buffer *body, char **problem);
