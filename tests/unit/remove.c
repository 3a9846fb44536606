#include "unit/unit.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/remove.h"

static char *place;
static int home;

static int set_up(void **state)
{
    place = xstrdup("/tmp/remove.XXXXXX");
    home = open(".", O_RDONLY | O_DIRECTORY);
    return !mkdtemp(place) || chdir(place);
}

static int tear_down(void **state)
{
    struct error err;
    bool removed = fchdir(home) == 0 && remove_tree(place, NULL, &err);

    close(home);
    free(place);
    return !removed;
}

/* A name that ends in a slash is a directory. */
static void make(const char *names)
{
    for (struct span rest = span_of(names); rest.len;) {
        char *name = span_dup(span_word(&rest));

        assert_int_equal(
            name[strlen(name) - 1] == '/' ? mkdir(name, 0700) : mknod(name, S_IFREG | 0600, 0), 0);
        free(name);
    }
}

static bool exists(const char *path)
{
    struct stat file;

    return lstat(path, &file) == 0;
}

static void everything_below_goes_whatever_its_mode(void **state)
{
    uint64_t before = remove_progress();
    struct error err;

    make("d/ d/.hidden d/..more d/empty/ d/a/ d/a/b/ d/a/b/file d/c/ d/c/file beside");
    assert_int_equal(mkfifo("d/fifo", 0600) | chmod("d/a/b", 0) | chmod("d/a", 0500), 0);
    assert_true(remove_tree("d", NULL, &err));
    assert_true(!exists("d") && exists("beside") && remove_progress() > before);
    assert_true(remove_tree("d", NULL, &err));
}

static void links_are_removed_and_not_followed(void **state)
{
    struct error err;
    struct stat file;

    make("data/ data/file d/");
    assert_int_equal(chmod("data", 0755) | symlink("../data", "d/link") | symlink("data", "top") |
                         symlink("nowhere", "d/broken"),
                     0);
    assert_true(remove_tree("d", NULL, &err) && remove_tree("top", NULL, &err));
    assert_true(!exists("d") && !exists("top") && exists("data/file"));
    assert_true(stat("data", &file) == 0 && (file.st_mode & 0777) == 0755);
}

static void entry_to_keep_is_kept_only_at_the_top(void **state)
{
    struct error err;

    make("d/ d/ship/ d/ship/result d/other/ d/other/ship d/file");
    assert_true(remove_tree("d", "ship", &err));
    assert_true(exists("d/ship/result") && !exists("d/other") && !exists("d/file"));
}

static void depth_needs_neither_descriptors_nor_a_long_path(void **state)
{
    struct rlimit before;
    struct error err;

    for (int i = 0; i < 2000; i++)
        assert_int_equal(mkdir("dir", 0700) || chdir("dir"), 0);
    assert_int_equal(chdir(place) | getrlimit(RLIMIT_NOFILE, &before), 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max});

    bool removed = remove_tree("dir", NULL, &err);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_true(removed && !exists("dir"));
}

static void what_stays_is_named(void **state)
{
    struct error err;

    make("file");
    assert_false(remove_tree("file/below", NULL, &err));
    assert_string_equal(err.cause, "cannot remove file/below: Not a directory");
}

#define IN_A_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(remove)
{
    const struct CMUnitTest tests[] = {
        IN_A_DIRECTORY(everything_below_goes_whatever_its_mode),
        IN_A_DIRECTORY(links_are_removed_and_not_followed),
        IN_A_DIRECTORY(entry_to_keep_is_kept_only_at_the_top),
        IN_A_DIRECTORY(depth_needs_neither_descriptors_nor_a_long_path),
        IN_A_DIRECTORY(what_stays_is_named),
    };

    return cmocka_run_group_tests_name("remove", tests, NULL, NULL);
}
