#include "cli/push_options.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"

#define CREDENTIALS_VARIABLE "FERV_PUSH_CREDENTIALS"

/* The URL is not repeated in the error, as it may hold a password. */
static struct error *set_url(void *field, const char *value)
{
    const char *host = text_starts(value, "https://") || text_starts(value, "http://")
                           ? strchr(value, '/') + 2
                           : "";
    *(const char **)field = value;
    if (host[strcspn(host, "@/")] == '@')
        return error_remedy(error_usage("the URL of --push holds credentials, which every user "
                                        "could read in the list of processes"),
                            "Put USER:PASSWORD in " CREDENTIALS_VARIABLE
                            ", or in a file for --credentials.");
    return *host && *host != '/' && !strpbrk(host, "?# ")
               ? NULL
               : error_usage("--push takes an http:// or https:// URL with no query");
}

static size_t length_of_name(const char *text, const char *extra)
{
    size_t length = 0;
    while (text[length] && (isalnum((u8)text[length]) || strchr(extra, text[length])))
        length++;
    return length;
}

static struct error *set_name(void *field, const char *value)
{
    *(const char **)field = value;
    return *value && !value[length_of_name(value, "_.-/")]
               ? NULL
               : option_expected("letters, digits and _ . - /");
}

static struct error *add_label(void *field, const char *value)
{
    size_t length = length_of_name(value, "_.");
    vec_push((string_vec *)field, xstrdup(value));
    return length && value[length] == '=' && value[length + 1] &&
                   !strpbrk(value + length + 1, "{},=")
               ? NULL
               : option_expected("KEY=VALUE, with letters, digits and _ in the key, and none of { "
                                 "} , = in the value");
}

#define CHOICE(member) offsetof(struct push_choice, member)

const struct option push_options[] = {
    {0, "push", "URL", set_url, CHOICE(settings.url), "send each window to this Pyroscope server",
     0},
    {0, "name", "APP", set_name, CHOICE(settings.name), "the service's name there (default: ferv)",
     0},
    {0, "label", "KEY=VALUE", add_label, CHOICE(settings.labels),
     "a label there; give it once for each", 0},
    {0, "credentials", "FILE", set_text, CHOICE(credentials_path),
     "holds USER:PASSWORD or a bearer token (default: the variable " CREDENTIALS_VARIABLE ")", 0},
    {0, "tenant", "ID", set_name, CHOICE(settings.http.tenant), "for a server with several tenants",
     0},
    {0, "ca-file", "FILE", set_text, CHOICE(settings.http.authorities),
     "trust the authorities in this file (default: the variable SSL_CERT_FILE, or the system's)",
     0},
    {0},
};

struct error *push_choice_settle(struct push_choice *choice, const struct diag *diag)
{
    struct push_settings *settings = &choice->settings;
    const char *secret = getenv(CREDENTIALS_VARIABLE);
    if (!settings->url)
        return settings->labels.count || settings->name || choice->credentials_path
                   ? error_usage("--name, --label and --credentials need --push")
                   : NULL;
    settings->name = settings->name ? settings->name : "ferv";
    settings->http.authorities =
        settings->http.authorities ? settings->http.authorities : getenv("SSL_CERT_FILE");
    if (choice->credentials_path &&
        !(secret = choice->credentials = file_read_text("%s", choice->credentials_path)))
        return error_new("cannot read %s: %s", choice->credentials_path, strerror(errno));
    if (!secret || !*secret)
        return NULL;
    if (strpbrk(secret, "\r\n"))
        return error_new("the credentials are not one line");
    *(strchr(secret, ':') ? &settings->http.user_and_password : &settings->http.token) = secret;
    if (text_starts(settings->url, "http://"))
        diag_note(diag, "the credentials travel unencrypted, as the URL is not https");
    return NULL;
}

void push_choice_deinit(struct push_choice *choice)
{
    string_vec_deinit(&choice->settings.labels);
    free(choice->credentials);
}
