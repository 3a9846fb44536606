#include "console/output.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "console/rank_logs.h"
#include "placement/rank_list.h"

#define MUSTER_ITSELF UINT64_MAX
#define ERASE_BARS SPAN("\r\033[J")

struct source {
    const struct plan *plan;
    const struct world *world;
    uint32_t rank;
};

static bool lead_to_one_place(int a, int b)
{
    struct stat x, y;

    return fstat(a, &x) == 0 && fstat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static rank_text_taker show_rank_text, fold_or_show;

void output_init(struct output *o, struct loop *loop)
{
    *o = (struct output){.on_terminal = isatty(STDERR_FILENO)};
    o->out = o->err = o->outlets;
    o->out->writer = writer_new(loop, STDOUT_FILENO, "stdout");
    o->files = writer_new(loop, -1, "files");
    /* If stdout and stderr are the same file, they share one writer. Two writer threads on one pipe
     * would mix up long lines. */
    if (!lead_to_one_place(STDOUT_FILENO, STDERR_FILENO)) {
        o->err = &o->outlets[1];
        o->err->writer = writer_new(loop, STDERR_FILENO, "stderr");
    }
    o->screen = o->on_terminal ? o->err : isatty(STDOUT_FILENO) ? o->out : NULL;
    o->bars = (struct bars){.next = fold_or_show, .ctx = o};
    o->folds[0] = o->folds[1] = (struct fold){.loop = loop, .next = show_rank_text, .ctx = o};
}

static int digits(uint32_t number)
{
    int count = 1;

    while (number /= 10)
        count++;
    return count;
}

static const char *host_name_of(struct source from)
{
    uint32_t host = placement_host_of(&from.world->placement, from.rank);

    /* A host that joined has only itself in its plan. */
    return from.plan->hosts.v[host < from.plan->hosts.count ? host : 0].name;
}

/* Expands a pattern for a tag or a file name. Hydra's specifiers are %r (rank), %h (host name), %g
 * (world index), %p (host index) and %t (time). For Open MPI's file names there are also %j (world
 * index from 1) and %R (rank, padded with zeros). */
static void expand(const char *pattern, struct source from, struct buf *out)
{
    const struct world *world = from.world;
    uint32_t host = placement_host_of(&world->placement, from.rank);

    for (const char *c = pattern; *c; c++) {
        if (*c != '%' || !c[1] || !strchr("rRhgjpt%", c[1]))
            buf_u8(out, (uint8_t)*c);
        else if (*++c == 'r' && world->index)
            buf_printf(out, "%s.%u", world_label(world->index), from.rank);
        else if (*c == 'r' || *c == 'R')
            buf_printf(out, "%0*u", *c == 'R' ? digits(world->size) : 1, from.rank);
        else if (*c == 'h')
            buf_puts(out, host_name_of(from));
        else if (*c == 'g' || *c == 'j')
            buf_puts(out, world_label(world->index + (*c == 'j' && !world_is_helpers(world))));
        else if (*c == 'p')
            buf_decimal(out, host);
        else if (*c == 't')
            buf_decimal(out, (uint64_t)time(NULL));
        else
            buf_u8(out, '%');
    }
}

/* Returns the length of the timestamp that starts the prefix. */
static uint8_t make_prefix(struct output *o, struct source from)
{
    buf_clear(&o->prefix);
    if (from.plan->options->timestamps) {
        time_t now = time(NULL);
        char text[40];

        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S ", localtime(&now));
        buf_puts(&o->prefix, text);
    }

    uint8_t stamp_length = (uint8_t)o->prefix.len;
    if (from.plan->options->tag)
        expand(from.plan->options->tag, from, &o->prefix);
    return stamp_length;
}

static void put(struct outlet *to, struct span text)
{
    writer_add(to->writer, (struct piece){.text = text});
}

static void erase_bars(struct output *o)
{
    if (o->showing_bars)
        put(o->screen, ERASE_BARS);
    o->showing_bars = false;
}

/* The bars are drawn only when the terminal has taken all earlier text, so a slow terminal skips
 * frames. They do not break into an unfinished line, such as a prompt, unless they have changed. */
static void draw_bars(struct output *o)
{
    struct outlet *to = o->screen;
    struct winsize size = {0};
    struct buf text = {0};

    if (!o->bars.all.count) {
        erase_bars(o);
        return;
    }
    if (writer_is_busy(to->writer) || (!o->bars.changed && (o->showing_bars || to->mid_line)))
        return;
    output_progress(o, NULL);
    erase_bars(o);
    buf_puts(&text, to->mid_line ? "\n" : "");
    ioctl(o->on_terminal ? STDERR_FILENO : STDOUT_FILENO, TIOCGWINSZ, &size);
    bars_draw(&o->bars, (size.ws_row ? size.ws_row : 24U) * 3 / 4, &text);
    put(to, buf_span(&text));
    buf_fini(&text);
    to->mid_line = false;
    o->showing_bars = true;
}

static void show(struct output *o, struct outlet *to, uint64_t source, struct span prefix,
                 bool is_text, struct span text)
{
    if (text.len == 0)
        return;
    if (to == o->err)
        output_progress(o, NULL);
    if (to == o->screen)
        erase_bars(o);
    if (to->mid_line && to->source != source &&
        (to->needs_newline || prefix.len || source == MUSTER_ITSELF)) {
        put(to, SPAN("\n"));
        to->mid_line = false;
    }
    writer_add(to->writer,
               (struct piece){.text = text, .prefix = prefix, .mid_line = to->mid_line});
    to->source = source;
    to->mid_line = text.ptr[text.len - 1] != '\n';
    to->needs_newline = is_text;
}

static void show_rank_text(void *ctx, const struct rank_text *piece)
{
    struct output *o = ctx;

    show(o, piece->is_stderr ? o->err : o->out, piece->source, piece->prefix, piece->needs_newline,
         piece->text);
}

static void fold_or_show(void *ctx, const struct rank_text *piece)
{
    struct output *o = ctx;

    if (piece->folds)
        fold_take(&o->folds[piece->is_stderr], piece);
    else
        show_rank_text(o, piece);
}

void output_end_world(struct output *o, uint32_t world)
{
    bars_end_world(&o->bars, world);
    fold_release(&o->folds[0]);
    fold_release(&o->folds[1]);
}

static void write_to_path(struct output *o, struct source from, struct span prefix,
                          struct span text)
{
    bool mid_line = table_remove(&o->file_lines, buf_span(&o->path));

    writer_add(o->files, (struct piece){.text = text,
                                        .prefix = prefix,
                                        .mid_line = mid_line,
                                        .path = buf_span(&o->path),
                                        .keeps_old = from.plan->job.is_task});
    if (text.len && text.ptr[text.len - 1] != '\n')
        table_put(&o->file_lines, buf_span(&o->path), o);
}

static void write_file(struct output *o, const char *pattern, struct source from, struct span text)
{
    buf_clear(&o->path);
    expand(pattern, from, &o->path);
    write_to_path(o, from, buf_span(&o->prefix), text);
}

/* Writes TEXT to torchrun's log file, if STREAM has one, and adds torchrun's tag, if any, to the
 * prefix. Returns whether TEXT should also go to the console. */
static bool log_as_torchrun(struct output *o, struct source from, enum log_stream stream,
                            struct span text)
{
    const struct torchrun *t = &from.plan->options->torchrun;

    if (!t->redirects && !t->tee && !t->shown_ranks)
        return true;

    uint32_t local_rank = placement_local_rank(&from.world->placement, from.rank);
    struct log_route route = torchrun_route(t, local_rank, stream);
    if (route.to_file && t->run_dir) {
        buf_clear(&o->path);
        rank_log_path(t, from.world->restart, local_rank, stream, &o->path);
        write_to_path(o, from, NO_BYTES, text);
    }
    if (route.tagged && text.len)
        rank_log_tag(t, from.rank, local_rank, host_name_of(from), &o->prefix);
    return route.to_console;
}

static void note_file(struct output *o, uint32_t job)
{
    struct strv *paths = table_get(&o->job_files, BYTES_OF(job));

    if (!paths)
        table_put(&o->job_files, BYTES_OF(job), paths = NEW(struct strv));
    strv_add(paths, buf_string(&o->path));
}

void output_forget_job(struct output *o, uint32_t job, bool files_to_itself)
{
    struct strv *paths = table_remove(&o->job_files, BYTES_OF(job));

    for (size_t i = 0; paths && files_to_itself && i < paths->count; i++) {
        table_remove(&o->file_lines, span_of(paths->v[i]));
        writer_add(o->files, (struct piece){.path = span_of(paths->v[i]), .is_last = true});
    }
    if (paths)
        strv_fini(paths);
    free(paths);
}

static void create_files(struct output *o, struct source of)
{
    const char *patterns[] = {of.plan->options->stdout_pattern, of.plan->options->stderr_pattern};

    for (size_t i = 0; i < LENGTH(patterns); i++) {
        if (patterns[i])
            write_file(o, patterns[i], of, NO_BYTES);
        if (patterns[i] && of.plan->job.is_task)
            note_file(o, job_of(of.world->id));
        log_as_torchrun(o, of, i ? LOG_STDERR : LOG_STDOUT, NO_BYTES);
    }
}

void output_add_world(struct output *o, const struct plan *plan, const struct world *world)
{
    const struct options *options = plan->options;
    bool own_only = options->local_output && options->join && !plan->tree.pooled;
    struct placement_cursor at = {0};

    if (!options->stdout_pattern && !options->stderr_pattern && !options->torchrun.run_dir)
        return;
    for (struct share s; placement_next(&world->placement, &at, &s);)
        for (uint32_t i = 0; (!own_only || s.host == o->own_host) && i < s.count; i++)
            create_files(o, (struct source){plan, world, s.first_rank + i});
}

static void tap(const struct output *o, struct tapped piece)
{
    if (o->tap && piece.text.len)
        o->tap(o->tap_ctx, &piece);
}

bool output_take(struct output *o, const struct plan *plan, const struct world *world,
                 const struct message *m)
{
    const struct options *options = plan->options;
    bool is_stdout = m->type == MSG_STDOUT;
    const char *pattern = is_stdout ? options->stdout_pattern : options->stderr_pattern;
    struct source from = {plan, world, m->output.rank};

    o->ranks_used_stderr |= !is_stdout;

    uint8_t stamp_length = make_prefix(o, from);
    tap(o, (struct tapped){.rank = from.rank,
                           .is_stderr = !is_stdout,
                           .prefix = buf_span(&o->prefix),
                           .text = m->output.bytes});
    if (pattern)
        write_file(o, pattern, from, m->output.bytes);
    if (!log_as_torchrun(o, from, is_stdout ? LOG_STDOUT : LOG_STDERR, m->output.bytes) ||
        (pattern && !options->tee) ||
        (options->show_ranks && !rank_list_has(span_of(options->show_ranks), from.rank)))
        return false;

    /* A debugger, or a job's only rank, may use the terminal as it likes. */
    bool is_alone = world->size == 1 && !world->index && !plan->job.is_task;
    bool owns_terminal = options->debugger.count || (is_alone && !o->prefix.len);
    struct rank_text piece = {.source = (uint64_t)world->id << 32 | from.rank,
                              .world_index = world->index,
                              .is_stderr = !is_stdout,
                              .folds = options->fold && !is_alone && !owns_terminal &&
                                       !plan->job.is_task,
                              .needs_newline = m->output.mid_line,
                              .stamp_length = stamp_length,
                              .prefix = buf_span(&o->prefix),
                              .text = m->output.bytes};
    if ((is_stdout ? o->out : o->err) == o->screen && !owns_terminal)
        bars_take(&o->bars, piece);
    else if (piece.text.len)
        fold_or_show(o, &piece);
    return true;
}

void output_say(struct output *o, struct span lines)
{
    tap(o, (struct tapped){.rank = NO_RANK, .is_stderr = true, .text = lines});
    show(o, o->err, MUSTER_ITSELF, NO_BYTES, false, lines);
}

void output_print(struct output *o, struct span text)
{
    show(o, o->out, MUSTER_ITSELF, NO_BYTES, false, text);
}

void output_log(struct output *o, enum log_level level, const char *host, const char *text)
{
    struct buf line = {0};

    log_format(&line, level, host, text);
    output_say(o, buf_span(&line));
    buf_fini(&line);
}

void output_note(struct output *o, const char *host, const struct msg_note *note)
{
    char *text = span_dup(note->text);

    output_log(o, note->is_notice ? LOG_NOTICE : LOG_TRACE, host, text);
    free(text);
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
    struct buf line = {0};
    struct winsize size = {0};

    if (o->showing_progress)
        put(o->err, SPAN("\r\033[K"));
    o->showing_progress =
        text && o->on_terminal && !o->err->mid_line && tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (!o->showing_progress)
        return;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

    size_t room = size.ws_col > 20 ? size.ws_col - 9U : 71;
    buf_puts(&line, "muster: ");
    text_printable(&line, (struct span){text, MIN(strlen(text), room)});
    put(o->err, buf_span(&line));
    buf_fini(&line);
}

void output_flush(struct output *o)
{
    draw_bars(o);
    writer_flush(o->out->writer);
    writer_flush(o->err->writer);
    writer_flush(o->files);
}

struct output_mark output_mark(const struct output *o, bool used_stdout, bool used_stderr)
{
    return (struct output_mark){.out = used_stdout ? writer_mark(o->out->writer) : 0,
                                .err = used_stderr ? writer_mark(o->err->writer) : 0,
                                .files = writer_mark(o->files)};
}

enum delivery output_delivery(const struct output *o, struct output_mark mark)
{
    enum delivery out = writer_delivery(o->out->writer, mark.out);
    enum delivery err = writer_delivery(o->err->writer, mark.err);
    enum delivery files = writer_delivery(o->files, mark.files);

    return MAX(MAX(out, err), files);
}

size_t output_backlog(const struct output *o, enum lane lane)
{
    if (lane != LANE_STDOUT && lane != LANE_STDERR)
        return 0;
    return writer_backlog((lane == LANE_STDOUT ? o->out : o->err)->writer) +
           writer_backlog(o->files);
}

bool output_is_idle(const struct output *o)
{
    return writer_is_idle(o->out->writer) && writer_is_idle(o->err->writer) &&
           writer_is_idle(o->files) && !o->folds[0].count && !o->folds[1].count;
}

int output_failure(const struct output *o, struct error *why)
{
    int error = writer_error(o->out->writer, why);

    if (!error)
        error = writer_error(o->files, why);
    /* A failure to write stderr counts only if the ranks used it. Losing muster's own messages must
     * not change the job's exit status. */
    return error || !o->ranks_used_stderr ? error : writer_error(o->err->writer, why);
}

bool output_is_stuck(const struct output *o)
{
    return writer_is_stuck(o->out->writer) || writer_is_stuck(o->err->writer) ||
           writer_is_stuck(o->files);
}

void output_abandon_if_stuck(struct output *o)
{
    struct writer *writers[] = {o->out->writer, o->err->writer, o->files};

    for (size_t i = 0; i < LENGTH(writers); i++)
        if (writer_is_stuck(writers[i]))
            writer_abandon(writers[i]);
}
