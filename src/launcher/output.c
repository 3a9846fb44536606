#include "launcher/output.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

#define MUSTER_ITSELF UINT64_MAX

struct writer {
    const struct roster *roster;
    uint32_t world, rank;
};

static bool lead_to_one_place(int a, int b)
{
    struct stat x, y;

    return fstat(a, &x) == 0 && fstat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

void output_init(struct output *o, struct loop *loop, const struct options *options)
{
    *o = (struct output){.options = options, .on_terminal = isatty(STDERR_FILENO)};
    o->out = o->err = o->outlets;
    o->out->sink = sink_new(loop, STDOUT_FILENO, "stdout");
    o->files = sink_new(loop, -1, "files");
    /* Two threads on one pipe would splice long lines. */
    if (!lead_to_one_place(STDOUT_FILENO, STDERR_FILENO)) {
        o->err = &o->outlets[1];
        o->err->sink = sink_new(loop, STDERR_FILENO, "stderr");
    }
}

static int digits(uint32_t number)
{
    int count = 1;

    while (number /= 10)
        count++;
    return count;
}

/* Hydra's %r, %h, %g, %p and %t; and for Open MPI's file names, %j and a padded %R. */
static void expand(const char *pattern, struct writer w, struct buf *out)
{
    const struct world *plan = w.roster->worlds[w.world].plan;

    for (const char *c = pattern; *c; c++) {
        if (*c != '%' || !c[1] || !strchr("rRhgjpt%", c[1]))
            buf_u8(out, (uint8_t)*c);
        else if (*++c == 'r' && w.world)
            buf_printf(out, "%u.%u", w.world, w.rank);
        else if (*c == 'r' || *c == 'R')
            buf_printf(out, "%0*u", *c == 'R' ? digits(plan->size) : 1, w.rank);
        else if (*c == 'h')
            buf_puts(out, roster_host(w.roster, w.world, w.rank));
        else if (*c == 'g' || *c == 'j')
            buf_decimal(out, w.world + (*c == 'j'));
        else if (*c == 'p')
            buf_decimal(out, placement_host_of(&plan->placement, w.rank));
        else if (*c == 't')
            buf_decimal(out, (uint64_t)time(NULL));
        else
            buf_u8(out, '%');
    }
}

static void make_prefix(struct output *o, struct writer w)
{
    buf_clear(&o->prefix);
    if (o->options->timestamps) {
        time_t now = time(NULL);
        char text[40];

        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S ", localtime(&now));
        buf_puts(&o->prefix, text);
    }
    if (o->options->tag)
        expand(o->options->tag, w, &o->prefix);
}

static void add_lines(struct buf *out, struct span prefix, bool mid_line, struct span text)
{
    while (prefix.len && text.len) {
        const char *end = memchr(text.ptr, '\n', text.len);

        if (!mid_line)
            buf_add(out, prefix);
        buf_add(out, span_take(&text, end ? (size_t)(end - text.ptr) + 1 : text.len));
        mid_line = false;
    }
    buf_add(out, text);
}

static void show(struct output *o, struct outlet *to, uint64_t writer, struct span prefix,
                 enum ending ending, struct span text)
{
    struct buf *queue = sink_queue(to->sink);

    if (text.len == 0)
        return;
    if (to == o->err)
        output_progress(o, NULL);
    if (to->mid_line && to->writer != writer &&
        (to->needs_newline || prefix.len || writer == MUSTER_ITSELF)) {
        buf_u8(queue, '\n');
        to->mid_line = false;
    }
    add_lines(queue, prefix, to->mid_line, text);
    to->writer = writer;
    to->mid_line = text.ptr[text.len - 1] != '\n';
    to->needs_newline = ending == ENDS_OPEN;
}

static void write_file(struct output *o, const char *pattern, struct writer w, struct span text)
{
    buf_clear(&o->path);
    buf_clear(&o->text);
    expand(pattern, w, &o->path);
    add_lines(&o->text, buf_span(&o->prefix), table_remove(&o->file_lines, buf_span(&o->path)),
              text);
    if (text.len && text.ptr[text.len - 1] != '\n')
        table_put(&o->file_lines, buf_span(&o->path), o);
    buf_bytes(sink_queue(o->files), buf_span(&o->path));
    buf_bytes(sink_queue(o->files), buf_span(&o->text));
}

void output_add_world(struct output *o, const struct roster *roster, uint32_t world)
{
    const char *patterns[] = {o->options->stdout_pattern, o->options->stderr_pattern};

    for (size_t i = 0; i < LENGTH(patterns); i++)
        for (uint32_t rank = 0; patterns[i] && rank < roster->worlds[world].plan->size; rank++)
            write_file(o, patterns[i], (struct writer){roster, world, rank}, NO_BYTES);
}

bool output_take(struct output *o, const struct roster *roster, enum message type,
                 struct reader *message)
{
    const char *pattern =
        type == MSG_STDOUT ? o->options->stdout_pattern : o->options->stderr_pattern;
    struct writer w = {roster, .world = reader_u32(message)};

    w.rank = reader_u32(message);

    enum ending ending = reader_u8(message) ? ENDS_OPEN : ENDS_WHOLE;
    struct span text = reader_rest(message);
    if (message->failed || !roster_find(roster, w.world, w.rank))
        return false;
    o->ranks_used_stderr |= type == MSG_STDERR;
    make_prefix(o, w);
    if (pattern)
        write_file(o, pattern, w, text);
    if (!pattern || o->options->tee)
        show(o, type == MSG_STDOUT ? o->out : o->err, (uint64_t)w.world << 32 | w.rank,
             buf_span(&o->prefix), ending, text);
    return true;
}

void output_say(struct output *o, struct span lines)
{
    show(o, o->err, MUSTER_ITSELF, NO_BYTES, ENDS_WHOLE, lines);
}

void output_print(struct output *o, struct span text)
{
    show(o, o->out, MUSTER_ITSELF, NO_BYTES, ENDS_WHOLE, text);
}

void output_log(struct output *o, enum log_level level, const char *host, const char *text)
{
    struct buf line = {0};

    log_format(&line, level, host, text);
    output_say(o, buf_span(&line));
    buf_fini(&line);
}

void output_error(struct output *o, const struct error *e)
{
    struct buf text = {0};

    error_format(e, &text);
    output_say(o, buf_span(&text));
    buf_fini(&text);
}

void output_progress(struct output *o, const char *text)
{
    struct buf *queue = sink_queue(o->err->sink);
    struct winsize size = {0};

    if (o->showing_progress)
        buf_puts(queue, "\r\033[K");
    o->showing_progress =
        text && o->on_terminal && !o->err->mid_line && tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (!o->showing_progress)
        return;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

    size_t room = size.ws_col > 20 ? size.ws_col - 9U : 71;
    buf_puts(queue, "muster: ");
    text_printable(queue, (struct span){text, MIN(strlen(text), room)});
}

void output_flush(struct output *o)
{
    sink_flush(o->out->sink);
    sink_flush(o->err->sink);
    sink_flush(o->files);
}

size_t output_backlog(const struct output *o, enum lane lane)
{
    if (lane != LANE_STDOUT && lane != LANE_STDERR)
        return 0;
    return sink_backlog((lane == LANE_STDOUT ? o->out : o->err)->sink) + sink_backlog(o->files);
}

bool output_is_idle(const struct output *o)
{
    return sink_is_idle(o->out->sink) && sink_is_idle(o->err->sink) && sink_is_idle(o->files);
}

int output_failure(const struct output *o, struct error *why)
{
    int error = sink_error(o->out->sink, why);

    if (!error)
        error = sink_error(o->files, why);
    /* That muster's own words cannot be written must not change the outcome. */
    return error || !o->ranks_used_stderr ? error : sink_error(o->err->sink, why);
}

bool output_is_stuck(const struct output *o)
{
    return sink_is_stuck(o->out->sink) || sink_is_stuck(o->err->sink) || sink_is_stuck(o->files);
}

void output_abandon_if_stuck(struct output *o)
{
    struct sink *sinks[] = {o->out->sink, o->err->sink, o->files};

    for (size_t i = 0; i < LENGTH(sinks); i++)
        if (sink_is_stuck(sinks[i]))
            sink_abandon(sinks[i]);
}
