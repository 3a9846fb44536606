#include "rank/shell_line.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/path.h"
#include "placement/environment.h"

/* Bash's keywords and builtins. `true` and `false` are left out, since without arguments they do
 * the same as the programs of those names. */
static const char bash_words[] =
    ". : alias bg bind break builtin caller case cd command compgen complete compopt continue "
    "coproc declare dirs disown do done echo elif else enable esac eval exec exit export fc fg fi "
    "for function getopts hash help history if in jobs kill let local logout mapfile popd printf "
    "pushd pwd read readarray readonly return select set shift shopt source suspend test then time "
    "times trap type typeset ulimit umask unalias unset until wait while";

/* Inserted after each `&` to record the background job's pid. A shell drops finished jobs from its
 * table, but `wait PID` still returns their status. */
static const char note_job[] = " muster_jobs=\"${muster_jobs-} $!\"; ";

/* Runs the line in $1, waits for its background jobs, and exits with the first failure. The line is
 * an argument, so that a stray quote or backslash in it cannot swallow the rest. */
static const char run_and_wait[] =
    "eval \"shift;$1\"; set +eu -- $?; unset IFS; "
    "for job in ${muster_jobs-$!}; do wait $job || set -- $* $?; done; "
    "wait; [ $1 = 0 ] || exit $1; exit ${2-0}";

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

bool shell_line_is_plain(struct span line)
{
    for (size_t i = 0; i < line.len; i++)
        if (!isalnum((unsigned char)line.ptr[i]) && !is_among(line.ptr[i], " \t_-+=/.,:@%"))
            return false;

    struct span name = span_word(&line);
    return name.len && !span_has(name, '=') && name.ptr[0] != '%' &&
           !span_among(name, bash_words) && !(line.len && span_among(name, "true false"));
}

/* Returns the character that closes the quote or bracket opened at WORD[AT], or 0 if none opens
 * there. INSIDE is the closer of the innermost open quote or bracket, or 0 if none is open. The
 * closer '$' stands for the end of $'...'. */
static int closer_of(struct span word, size_t at, char inside)
{
    char c = word.ptr[at];
    bool after_dollar = at && word.ptr[at - 1] == '$';

    if (is_among(inside, "'$`") || (inside == '"' && !after_dollar && c != '`'))
        return 0;
    if (c == '\'' && inside != '"')
        return after_dollar ? '$' : c;
    if (c == '"' || c == '`')
        return c;
    return c == '(' ? ')' : c == '{' && after_dollar ? '}' : c == '[' && at && !inside ? ']' : 0;
}

/* Removes and returns the next token: an operator, a blank, or a word including everything within
 * its quotes and brackets. */
static struct span take_token(struct span *rest)
{
    static const char *const operators[] = {"&&", "&>", ">&", "<&", "|&", ";;&", ";&"};
    struct span all = *rest;
    struct buf closers = {0};
    size_t length = 0;

    for (size_t i = 0; i < LENGTH(operators); i++)
        if (span_skip(rest, operators[i]))
            return span_take(&all, strlen(operators[i]));
    for (buf_u8(&closers, 0); length < rest->len; length++) {
        char c = rest->ptr[length], inside = closers.ptr[closers.len - 1];
        int closer = closer_of(*rest, length, inside);

        if (c == '\\' && inside != '\'')
            length++;
        else if (inside && c == (inside == '$' ? '\'' : inside))
            closers.len--;
        else if (closer)
            buf_u8(&closers, (uint8_t)closer);
        else if (!inside && is_among(c, " \t;&|)<>"))
            break;
    }
    buf_fini(&closers);
    return span_take(rest, MIN(MAX(length, 1), rest->len));
}

bool shell_line_ends_in_background(struct span line, struct buf *noting_jobs)
{
    bool in_background = false, manages_jobs = false;

    for (struct span rest = line; rest.len && rest.ptr[0] != '#';) {
        struct span token = take_token(&rest);

        buf_add(noting_jobs, token);
        manages_jobs |= span_among(token, "wait kill disown");
        if (span_is(token, "&")) {
            buf_puts(noting_jobs, note_job);
            in_background = true;
        } else if (!is_among(token.ptr[0], " \t;") && !span_among(token, "done fi esac }")) {
            in_background = false;
        }
    }
    /* A line that uses wait, kill or disown handles its earlier background jobs itself, so only the
     * last job's status counts. */
    if (manages_jobs) {
        buf_clear(noting_jobs);
        buf_add(noting_jobs, line);
    }
    return in_background;
}

/* Whether PATH is an ELF file. Scripts are left to bash, which sets their $0, and itself runs a
 * script that has no #! line. */
static bool is_binary(const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char magic[4];
    bool binary = fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
                  memcmp(magic, "\177ELF", sizeof magic) == 0;

    if (fd >= 0)
        close(fd);
    return binary;
}

/* Returns the path of the line's first word if bash would do nothing but exec that, or else NULL.
 * An exported function of that name
 * would run instead, and a start-up file (BASH_ENV) could define such a function. */
static char *find_if_no_shell_is_needed(struct span line, const struct strv *env,
                                        const char *directory)
{
    if (!shell_line_is_plain(line) || !env_get(env, "PATH"))
        return NULL;

    char *name = span_dup(span_word(&line));
    char *overrides = xformat("BASH_ENV SHELLOPTS BASH_FUNC_%s%%%% BASH_FUNC_%s()", name, name);
    char *path = environment_has_any(env, overrides)
                     ? NULL
                     : path_find(name, env_get(env, "PATH"), directory);

    free(name);
    free(overrides);
    if (!is_binary(path))
        xreplace(&path, NULL);
    return path;
}

static void add_shell(struct strv *argv, const struct strv *env, const char *directory)
{
    char *bash = path_find("/bin/bash", NULL, NULL);

    if (!bash)
        bash = path_find("bash", env_get(env, "PATH"), directory);
    /* Without --norc, bash reads ~/.bashrc under sshd, and a task would behave differently on hosts
     * that were reached by ssh. */
    if (bash)
        strv_add_all(argv, (char *[]){bash, "--norc", NULL});
    else
        strv_add(argv, "/bin/sh");
    free(bash);
}

char *shell_line_resolve(struct strv *argv, const struct strv *env, const char *directory)
{
    struct strv given = *argv;
    struct span line = span_of(given.v[2]);
    struct buf noting_jobs = {0};
    char *path = find_if_no_shell_is_needed(line, env, directory);

    *argv = (struct strv){0};
    if (path) {
        strv_add_words(argv, line);
    } else if (span_has(line, '&') && shell_line_ends_in_background(line, &noting_jobs)) {
        add_shell(argv, env, directory);
        strv_add_all(argv, (char *[]){"-c", (char *)run_and_wait, argv->v[0], NULL});
        strv_add(argv, buf_string(&noting_jobs));
    } else {
        add_shell(argv, env, directory);
        strv_add_all(argv, given.v + 1);
    }
    buf_fini(&noting_jobs);
    strv_fini(&given);
    return path;
}
