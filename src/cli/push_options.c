#include "cli/push_options.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/printable.h"
#include "base/text.h"
#include "view/export/pprof_encoder.h"
#include "view/push/pyroscope.h"

#define CREDENTIALS_VARIABLE "FERV_PUSH_CREDENTIALS"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LONGEST_TENANT 150
#define SERVICE_LABEL "service_name"
/* The server adds __name__, __delta__, service_name and pyroscope_spy, and ferv the thread's. */
#define MOST_OWN_LABELS (PYROSCOPE_LABELS - 5)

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

static bool is_name(const char *text, const char *extra, size_t longest)
{
    size_t length = length_of_name(text, extra);
    return length && length <= longest && !text[length];
}

static struct error *set_name(void *field, const char *value)
{
    *(const char **)field = value;
    return is_name(value, "_.-/", PYROSCOPE_LABEL_VALUE)
               ? NULL
               : option_expected(
                     "up to " LIMIT_TEXT(PYROSCOPE_LABEL_VALUE) " letters, digits and _ . - /");
}

static struct error *set_tenant(void *field, const char *value)
{
    *(const char **)field = value;
    return is_name(value, "_.-!*'()", LONGEST_TENANT) && !text_equal(value, ".") &&
                   !text_equal(value, "..")
               ? NULL
               : option_expected(
                     "up to " LIMIT_TEXT(LONGEST_TENANT) " letters, digits and _ . - ! * ' ( )");
}

static bool is_utf8(const char *text)
{
    u32 character;
    for (size_t length; *text; text += length)
        if (!(length = utf8_decode(text, &character)))
            return false;
    return true;
}

static struct error *check_label(const char *key, const char *value)
{
    if (!is_name(key, "_", PYROSCOPE_LABEL_NAME) || isdigit((u8)*key))
        return option_expected("KEY=VALUE, with up to " LIMIT_TEXT(
            PYROSCOPE_LABEL_NAME) " letters, digits and _ in the key, and no digit first");
    if (!value[strspn(value, " \t\r\n")] || strpbrk(value, "{},=") || !is_utf8(value) ||
        strlen(value) > PYROSCOPE_LABEL_VALUE)
        return option_expected("KEY=VALUE, with 1 to " LIMIT_TEXT(
            PYROSCOPE_LABEL_VALUE) " bytes of UTF-8 in the value, and none of { } , =");
    if ((text_starts(key, "__") && !text_equal(key, "__session_id__")) ||
        text_equal(key, "pyroscope_spy") || text_equal(key, PPROF_THREAD_LABEL))
        return error_remedy(error_usage("the label %s is kept for ferv or Pyroscope", key),
                            "Give --label another key.");
    return NULL;
}

/* Pyroscope would make the dots of a key into _ too. Of two with one key, the last counts. */
static struct error *add_label(void *field, const char *label)
{
    struct push_settings *settings = field;
    size_t length = strcspn(label, "=");
    const char *value = label + length + (label[length] == '=');
    AUTO_FREE char *key = xstrndup(label, length);
    for (char *dot = key; (dot = strchr(dot, '.'));)
        *dot = '_';
    TRY(check_label(key, value));
    if (text_equal(key, SERVICE_LABEL)) /* the server makes this label of the name */
        return set_name(&settings->name, value);
    char *whole = xasprintf("%s=%s", key, value);
    vec_each (earlier, &settings->labels) {
        if (strncmp(*earlier, whole, length + 1) != 0)
            continue;
        free(*earlier);
        *earlier = whole;
        return NULL;
    }
    vec_push(&settings->labels, whole);
    return settings->labels.count <= MOST_OWN_LABELS
               ? NULL
               : error_usage("Pyroscope has room for no more than %d of --label", MOST_OWN_LABELS);
}

#define CHOICE(member) offsetof(struct push_choice, member)

const struct option push_options[] = {
    {0, "push", "URL", set_url, CHOICE(settings.url), "send the samples to this Pyroscope server",
     0},
    {0, "name", "APP", set_name, CHOICE(settings.name), "the service's name there (default: ferv)",
     0},
    {0, "label", "KEY=VALUE", add_label, CHOICE(settings), "a label there; give it once for each",
     0},
    {0, "credentials", "FILE", set_text, CHOICE(credentials_path),
     "holds USER:PASSWORD or a bearer token (default: the variable " CREDENTIALS_VARIABLE ")", 0},
    {0, "tenant", "ID", set_tenant, CHOICE(settings.http.tenant),
     "for a server with several tenants", 0},
    {0, "ca-file", "FILE", set_text, CHOICE(settings.http.authorities),
     "trust the authorities in this file (default: the variable SSL_CERT_FILE, or the system's)",
     0},
    {0},
};

/* Appends its text. */
static struct error *read_small_file(const char *path, buffer *bytes)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !file_read_rest(fd, bytes))
        return error_new("cannot read %s: %s", path, strerror(errno));
    if (strlen(buffer_as_text(bytes)) != bytes->count)
        return error_remedy(error_new("%s is not plain text", path),
                            "If it is in UTF-16, save it as UTF-8.");
    return NULL;
}

/* Without what an editor or a shell puts around it. The caller frees. */
static char *trim(const char *text)
{
    text += text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    while (isspace((u8)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((u8)text[length - 1]))
        length--;
    return xstrndup(text, length);
}

/* No error repeats the secret. */
static struct error *check_credentials(const char *secret, const char *source)
{
    const char *fault = !*secret ? "is empty" : strpbrk(secret, "\r\n") ? "is not one line" : NULL;
    for (const char *at = secret; *at && !fault; at++)
        if (iscntrl((u8)*at) || (!isgraph((u8)*at) && !strchr(secret, ':')))
            fault = "has a character that credentials cannot have";
    return fault ? error_remedy(error_new("%s %s", source, fault),
                                "It should hold USER:PASSWORD or a bearer token, and no more.")
                 : NULL;
}

static struct error *read_credentials(struct push_choice *choice)
{
    struct http_settings *http = &choice->settings.http;
    const char *path = choice->credentials_path, *variable = getenv(CREDENTIALS_VARIABLE);
    AUTO_BUFFER file = {0};
    if (!path && !variable)
        return NULL;
    if (path)
        TRY(read_small_file(path, &file));
    const char *secret = choice->credentials = trim(path ? buffer_as_text(&file) : variable);
    *(strchr(secret, ':') ? &http->user_and_password : &http->token) = secret;
    return check_credentials(secret, path ? path : CREDENTIALS_VARIABLE);
}

/* libcurl would read the file only for the first window, and then fail as a network does. */
static struct error *check_authorities(struct push_settings *settings)
{
    const char **path = &settings->http.authorities, *variable = getenv("SSL_CERT_FILE");
    AUTO_BUFFER file = {0};
    *path = !*path && variable && *variable ? variable : *path;
    if (!*path || !text_starts(settings->url, "https://"))
        return NULL;
    TRY(read_small_file(*path, &file));
    return strstr(buffer_as_text(&file), "CERTIFICATE-----")
               ? NULL
               : error_remedy(error_new("%s holds no certificate", *path),
                              "--ca-file and SSL_CERT_FILE take a file in PEM format.");
}

struct error *push_choice_settle(struct push_choice *choice, const struct diag *diag)
{
    struct push_settings *settings = &choice->settings;
    if (!settings->url)
        return settings->labels.count || settings->name || choice->credentials_path
                   ? error_usage("--name, --label and --credentials need --push")
                   : NULL;
    settings->name = settings->name ? settings->name : "ferv";
    TRY(check_authorities(settings));
    TRY(read_credentials(choice));
    if (choice->credentials && text_starts(settings->url, "http://"))
        diag_note(diag, "the credentials travel unencrypted, as the URL is not https");
    return NULL;
}

void push_choice_deinit(struct push_choice *choice)
{
    string_vec_deinit(&choice->settings.labels);
    free(choice->credentials);
}
