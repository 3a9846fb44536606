#include "unit/saved_host.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remove.h"
#include "unit/unit.h"

char saved_root[32];

int saved_host_set_up(void **state)
{
    snprintf(saved_root, sizeof saved_root, "/tmp/muster-unit-XXXXXX");
    return !mkdtemp(saved_root) || chmod(saved_root, 0755);
}

int saved_host_tear_down(void **state)
{
    return !remove_directory(saved_root, NULL, &(struct error){0});
}

static __attribute__((format(printf, 1, 0))) char *make_way(const char *format, va_list args)
{
    char name[256];

    vsnprintf(name, sizeof name, format, args);

    char *path = xformat("%s/%s", saved_root, name), *slash = strrchr(path, '/');
    *slash = '\0';
    file_make_directories(path);
    *slash = '/';
    return path;
}

void saved_put(const char *text, const char *format, ...)
{
    va_list args;

    va_start(args, format);

    char *path = make_way(format, args);
    va_end(args);

    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
    free(path);
}

void saved_link(const char *target, const char *format, ...)
{
    va_list args;

    va_start(args, format);

    char *path = make_way(format, args), *whole = xformat("%s/%s", saved_root, target);
    va_end(args);
    assert_int_equal(symlink(whole, path), 0);
    free(whole);
    free(path);
}
