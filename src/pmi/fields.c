#include "pmi/fields.h"

#include <string.h>

void fields_fini(struct fields *f)
{
    if (f->v != f->few)
        free(f->v);
    f->v = NULL;
    f->count = 0;
}

void fields_add(struct fields *f, struct span pair)
{
    struct span key = span_cut(&pair, '=');

    if (f->count < LENGTH(f->few))
        f->v = f->few;
    else if (f->count == LENGTH(f->few))
        f->v = memcpy(xgrow(NULL, f->count, sizeof *f->v), f->few, sizeof f->few);
    else
        f->v = xgrow(f->v, f->count, sizeof *f->v);
    f->v[f->count++] = (struct field){key, pair};
}

struct span fields_get(const struct fields *f, const char *key)
{
    for (size_t i = 0; i < f->count; i++)
        if (span_is(f->v[i].key, key))
            return f->v[i].value;
    return NO_BYTES;
}

bool fields_request_name(struct pmi_client *c, enum request_kind kind, struct span name,
                         struct span value, resume_fn *resume, struct span note, struct error *err)
{
    struct buf body = {0};

    if (kind != REQUEST_UNPUBLISH)
        buf_u8(&body, false);
    buf_bytes(&body, name);
    if (kind == REQUEST_PUBLISH)
        buf_bytes(&body, value);

    bool sent = request_send(c, kind, buf_span(&body), resume, note, err);
    buf_fini(&body);
    return sent;
}

bool fields_name_result(struct span result, struct span *value)
{
    struct reader r = reader_of(result);
    bool success = reader_u8(&r);

    reader_bytes(&r); /* skips the publisher's world and rank, and the key */
    reader_u32(&r);
    reader_bytes(&r);
    *value = reader_bytes(&r);
    return success;
}

static void set_text(char **text, struct span value)
{
    free(*text);
    *text = span_dup(value);
}

void app_set_info(struct app *app, struct span key, struct span value)
{
    if (span_is(key, "wdir"))
        set_text(&app->directory, value);
    else if (span_is(key, "path"))
        set_text(&app->path, value);
    else if (span_among(key, "host hosts"))
        set_text(&app->hosts, value);
    else if (span_is(key, "hostfile"))
        set_text(&app->hostfile, value);
    else if (span_among(key, "add-host addhost"))
        set_text(&app->add_hosts, value);
    else if (span_among(key, "add-hostfile addhostfile"))
        set_text(&app->add_hostfile, value);
}

/* Reads a spawn request's programs, and the key-value pairs to give the new world. A new program
 * starts at the field mcmd in PMI-1, where the order of the other fields varies, and at subcmd in
 * PMI-2. */
static bool parse_spawn(const struct fields *f, struct apps *apps, struct strv *preput)
{
    struct span info_key = NO_BYTES;
    struct app *app = NULL;

    for (size_t i = 0; i < f->count; i++) {
        struct span key = f->v[i].key, value = f->v[i].value;

        if (span_among(key, "mcmd subcmd")) {
            app = PUSH(apps->v, apps->count);
            strv_add(&app->argv, "");
        }
        if (span_among(key, "preput_key_* preput_val_* ppkey* ppval*"))
            strv_add_take(preput, span_dup(value));
        else if (!app || span_among(key, "argcnt argc infokeycount"))
            continue;
        else if (span_among(key, "execname subcmd"))
            set_text(&app->argv.v[0], value);
        else if (span_among(key, "nprocs maxprocs"))
            span_u32(value, MAX_RANKS, &app->count);
        else if (span_among(key, "arg*"))
            strv_add_take(&app->argv, span_dup(value));
        else if (span_among(key, "info_key_* infokey*"))
            info_key = value;
        else if (span_among(key, "info_val_* infoval*"))
            app_set_info(app, info_key, value);
    }

    bool valid = apps->count > 0 && preput->count % 2 == 0;
    for (size_t i = 0; i < apps->count; i++)
        valid = valid && apps->v[i].count > 0 && apps->v[i].argv.v[0][0];
    return valid;
}

bool fields_request_spawn(struct pmi_client *c, const struct fields *f, resume_fn *resume,
                          struct span note, struct error *err)
{
    struct apps apps = {0};
    struct strv preput = {0};
    struct buf body = {0};
    bool valid =
        parse_spawn(f, &apps, &preput) ||
        fail(err, "a spawn lacks its program, or a number of ranks from 1 to %d", MAX_RANKS);

    apps_encode(&apps, &body);
    strv_encode(&preput, &body);
    valid = valid && request_send(c, REQUEST_SPAWN, buf_span(&body), resume, note, err);
    apps_fini(&apps);
    strv_fini(&preput);
    buf_fini(&body);
    return valid;
}
