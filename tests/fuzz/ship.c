/* What a host sends for --fetch, and .musterignore. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remove.h"
#include "fuzz/targets.h"
#include "ship/pattern.h"
#include "ship/save.h"

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* The target has a file of the user's, and links that lead to an empty directory beside it.
 * Whatever arrives, the file stays as it was, and nothing appears outside the target. */
void run_fetch(struct span input)
{
    char top[] = "/dev/shm/fuzz-fetch.XXXXXX";
    int fd = open(mkdtemp(top), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *target = xformat("%s/target", top), *mine = xformat("%s/mine", target);
    const struct strv patterns = {.v = (char *[]){"[a-z]*", "**/*.pt"}, .count = 2};
    struct saver saver = {.target = target, .patterns = &patterns, .host = "../n1"};
    struct buf text = {0};
    struct error err;

    require(mkdirat(fd, "target", 0700) == 0 && mkdirat(fd, "outside", 0700) == 0 &&
            symlinkat("../outside", fd, "target/out") == 0 &&
            symlinkat("../outside", fd, "target/out.n1") == 0 &&
            symlinkat("../outside/file", fd, "target/link") == 0 &&
            file_replace(mine, SPAN("mine")));
    saver_take(&saver, input, &err);
    saver_fini(&saver);
    require(file_read(mine, 100, &text) && span_is(buf_span(&text), "mine"));
    require(unlinkat(fd, "outside", AT_REMOVEDIR) == 0 && remove_directory(target, NULL, &err) &&
            rmdir(top) == 0);
    close(fd);
    buf_fini(&text);
    free(target);
    free(mine);
}

static void add_file(const char *path, struct buf *out)
{
    ship_step_encode(
        &(struct ship_step){.kind = SHIP_FILE, .number = 4, .bytes = span_of(path), .mode = 0644},
        out);
    ship_step_encode(&(struct ship_step){.kind = SHIP_DATA, .bytes = SPAN("data")}, out);
}

bool seed_fetch(unsigned index, struct buf *out)
{
    static const char *const paths[] = {"a/b/model.pt", "mine",  "mine/below",     "out/file",
                                        "link",         "new/x", "../outside/x.pt"};

    if (index >= LENGTH(paths))
        return false;
    ship_step_encode(
        &(struct ship_step){.kind = SHIP_LINK, .bytes = SPAN("new"), .target = SPAN("out")}, out);
    add_file(paths[index], out);
    ship_step_encode(&(struct ship_step){.kind = SHIP_END}, out);
    return true;
}

/* The first line is a path, and the rest are rules. A last rule that names every file wins. */
void run_ignore(struct span input)
{
    struct span path = span_cut(&input, '\n');
    struct ignore_rules rules = {0};
    struct error err;

    if (ignore_parse(&rules, input, 0, "rules", &err)) {
        ignore_matches(&rules, path, path.len % 2);
        ignore_parse(&rules, SPAN("!**"), 0, "rules", &err);
        require(!ship_path_is_plain(path) || !ignore_matches(&rules, path, false));
    }
    ignore_truncate(&rules, 0);
}

bool seed_ignore(unsigned index, struct buf *out)
{
    buf_puts(out,
             "a/b/c.log\n\xef\xbb\xbf# data\r\n*.log\r\n!keep.log\n/top/\n**/b/**\n[a-c]?\\ \n");
    return index == 0;
}
