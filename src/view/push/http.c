#include "view/push/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/library.h"

#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define LONGEST_ANSWER 200

#define CALL(client, name, ...) ((__typeof__(&(name)))dlsym((client)->library, #name))(__VA_ARGS__)
#define SET(client, option, value)                                                                 \
    CALL(client, curl_easy_setopt, (client)->handle, CURLOPT_##option, value)

struct http_client {
    void *library;
    CURL *handle;
    struct curl_slist *headers;
    buffer answer;
    char error[CURL_ERROR_SIZE];
};

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *answer)
{
    buffer_put(answer, bytes, MIN(size * count, LONGEST_ANSWER - ((buffer *)answer)->count));
    return size * count;
}

static int check_patience(void *gives_up, UNUSED curl_off_t a, UNUSED curl_off_t b,
                          UNUSED curl_off_t c, UNUSED curl_off_t d)
{
    return *(const atomic_bool *)gives_up;
}

static void add_header(struct http_client *client, const char *start, const char *value)
{
    AUTO_FREE char *line = value ? xasprintf("%s%s", start, value) : NULL;
    if (line)
        client->headers = CALL(client, curl_slist_append, client->headers, line);
}

struct error *http_client_create(const struct http_settings *settings, struct http_client **result)
{
    void *library = library_load("libcurl.so.4");
    library = library ? library : library_load("libcurl-gnutls.so.4");
    if (!library)
        return error_remedy(error_new("--push needs libcurl, which is not installed"),
                            "Install libcurl4.");
    struct http_client *client = *result =
        xclone(&(struct http_client){.library = library}, sizeof(*client));
    if (!(client->handle = LIBRARY_FUNCTION(library, curl_easy_init)()))
        return error_new("libcurl cannot start");
    add_header(client, "Content-Type: ", "application/octet-stream");
    add_header(client, "Expect:", "");
    add_header(client, "Authorization: Bearer ", settings->token);
    add_header(client, "X-Scope-OrgID: ", settings->tenant);
    SET(client, HTTPHEADER, client->headers);
    SET(client, USERPWD, settings->user_and_password);
    if (settings->authorities)
        SET(client, CAINFO, settings->authorities);
    SET(client, USERAGENT, "ferv/" FERV_VERSION);
    SET(client, NOSIGNAL, 1L);
    SET(client, CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(client, TIMEOUT, REQUEST_SECONDS);
    SET(client, ERRORBUFFER, client->error);
    SET(client, WRITEFUNCTION, keep_answer);
    SET(client, WRITEDATA, &client->answer);
    SET(client, NOPROGRESS, 0L);
    SET(client, XFERINFOFUNCTION, check_patience);
    SET(client, XFERINFODATA, settings->gives_up);
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    if (!client)
        return;
    CALL(client, curl_easy_cleanup, client->handle);
    CALL(client, curl_slist_free_all, client->headers);
    buffer_deinit(&client->answer);
    free(client);
}

long http_post(struct http_client *client, const char *url, const buffer *body, char **problem)
{
    long status = 0;
    client->answer.count = 0;
    SET(client, URL, url);
    SET(client, POSTFIELDS, body->items);
    SET(client, POSTFIELDSIZE, (long)body->count);
    if (CALL(client, curl_easy_perform, client->handle) == CURLE_OK)
        CALL(client, curl_easy_getinfo, client->handle, CURLINFO_RESPONSE_CODE, &status);
    const char *answer = buffer_as_text(&client->answer);
    if (status / 100 != 2)
        *problem =
            status ? xasprintf("it answered %ld %.*s", status, (int)strcspn(answer, "\r\n"), answer)
                   : xstrdup(client->error);
    return status;
}
