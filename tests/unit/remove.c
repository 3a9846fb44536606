#include "unit/unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/remove.h"
#include "base/tmpdir.h"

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
    bool removed = fchdir(home) == 0 && remove_directory(place, NULL, &err);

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
    assert_true(remove_directory("d", NULL, &err));
    assert_true(!exists("d") && exists("beside") && remove_progress() > before);
    assert_true(remove_directory("d", NULL, &err));
}

static void links_are_removed_and_not_followed(void **state)
{
    struct error err;
    struct stat file;

    make("data/ data/file d/");
    assert_int_equal(chmod("data", 0755) | symlink("../data", "d/link") | symlink("data", "top") |
                         symlink("nowhere", "d/broken"),
                     0);
    assert_true(remove_directory("d", NULL, &err) && remove_directory("top", NULL, &err));
    assert_true(!exists("d") && !exists("top") && exists("data/file"));
    assert_true(stat("data", &file) == 0 && (file.st_mode & 0777) == 0755);
}

/* As a rank's stray might while its directory is removed. */
static void *swap_until_told(void *stop)
{
    while (!*(_Atomic bool *)stop)
        renameat2(AT_FDCWD, "d/entry", AT_FDCWD, "spare", RENAME_EXCHANGE);
    return NULL;
}

static void link_that_takes_a_directorys_place_is_not_followed(void **state)
{
    _Atomic bool stop = false;
    struct error ignored;
    struct stat file;
    pthread_t thread;
    char *data = xformat("%s/data", place);

    assert_int_equal(mkdir(data, 0700) | chmod(data, 0755), 0);
    for (int round = 0; round < 300; round++, stop = false) {
        make("d/ d/entry/ d/entry/file");
        assert_int_equal(
            symlink(data, "spare") | pthread_create(&thread, NULL, swap_until_told, &stop), 0);
        while (lstat("spare", &file) == 0 && S_ISLNK(file.st_mode))
            continue;
        remove_directory("d", NULL, &ignored);
        stop = true;
        pthread_join(thread, NULL);
        assert_true(remove_directory("d", NULL, &ignored) &&
                    remove_directory("spare", NULL, &ignored));
    }
    assert_true(stat(data, &file) == 0 && (file.st_mode & 0777) == 0755);
    free(data);
}

static bool make_under_new_place(struct tmpdirs *all, unsigned number, bool keep, struct error *err)
{
    char *preferred = xformat("%s/%u", place, number);

    assert_int_equal(mkdir(preferred, 0700), 0);

    char *path = tmpdir_make(all, preferred, 0, err);
    bool made = path;
    assert_true(!path || strncmp(path, preferred, strlen(preferred)) == 0);
    assert_true(!path || keep || rmdir(path) == 0);
    free(preferred);
    free(path);
    return made;
}

static void only_places_in_use_count_towards_the_limit(void **state)
{
    static struct tmpdirs all = {.prefix = "muster.unit"};
    struct strv found = {0};
    struct error err;
    unsigned number = 0;

    for (; number < 2 * TMPDIR_PLACES_MAX; number++)
        assert_true(make_under_new_place(&all, number, number < 3, &err));
    for (unsigned kept = 3; kept < TMPDIR_PLACES_MAX; kept++)
        assert_true(make_under_new_place(&all, number++, true, &err));
    assert_false(make_under_new_place(&all, number, true, &err));
    assert_holds(err.cause, "1024 places, which is the limit");
    tmpdirs_list(&all, &found);
    assert_int_equal(found.count, TMPDIR_PLACES_MAX);
    strv_fini(&found);
}

static void entry_to_keep_is_kept_only_at_the_top(void **state)
{
    struct error err;

    make("d/ d/ship/ d/ship/result d/other/ d/other/ship d/file");
    assert_true(remove_directory("d", "ship", &err));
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

    bool removed = remove_directory("dir", NULL, &err);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_true(removed && !exists("dir"));
}

static void what_stays_is_named(void **state)
{
    struct error err;

    make("file");
    assert_false(remove_directory("file/below", NULL, &err));
    assert_string_equal(err.cause, "cannot remove file/below: Not a directory");
}

#define IN_A_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(remove)
{
    const struct CMUnitTest tests[] = {
        IN_A_DIRECTORY(everything_below_goes_whatever_its_mode),
        IN_A_DIRECTORY(links_are_removed_and_not_followed),
        IN_A_DIRECTORY(link_that_takes_a_directorys_place_is_not_followed),
        IN_A_DIRECTORY(only_places_in_use_count_towards_the_limit),
        IN_A_DIRECTORY(entry_to_keep_is_kept_only_at_the_top),
        IN_A_DIRECTORY(depth_needs_neither_descriptors_nor_a_long_path),
        IN_A_DIRECTORY(what_stays_is_named),
    };

    return cmocka_run_group_tests_name("remove", tests, NULL, NULL);
}
