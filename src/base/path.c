#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static bool is_runnable(const char *path)
{
    struct stat file;

    if (stat(path, &file) < 0)
        return false;
    errno = S_ISDIR(file.st_mode) ? EISDIR : EACCES;
    return S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static char *try_path(const char *directory, struct span place, const char *name)
{
    struct buf relative = {0};

    buf_add(&relative, place);
    buf_puts(&relative, place.len ? "/" : "");
    buf_puts(&relative, name);

    char *path = file_resolve(directory, buf_string(&relative));
    int error = is_runnable(path) ? 0 : errno;

    buf_fini(&relative);
    if (!error)
        return path;
    free(path);
    errno = error;
    return NULL;
}

char *path_find(const char *name, const char *search_path, const char *directory)
{
    struct span places = span_of(search_path ? search_path : "/usr/local/bin:/usr/bin:/bin");
    int error = ENOENT;

    if (strchr(name, '/'))
        return try_path(directory, NO_BYTES, name);
    while (places.len) {
        char *path = try_path(directory, span_cut(&places, ':'), name);

        if (path)
            return path;
        if (errno == EACCES)
            error = EACCES;
    }
    errno = error;
    return NULL;
}

static const char *exec_name(void)
{
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

char *path_of_self(void)
{
    char *path = realpath("/proc/self/exe", NULL);

    return path ? path : realpath(exec_name(), NULL);
}

int path_open_self(void)
{
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

    return fd >= 0 ? fd : open(exec_name(), O_RDONLY | O_CLOEXEC);
}

char *path_prefix(const char *file)
{
    char *path = file ? realpath(file, NULL) : NULL, *slash;

    for (int level = 0; path && level < 2 && (slash = strrchr(path, '/')); level++)
        *slash = '\0';
    if (path && span_among(span_of(path), "/usr/lib /usr/lib64"))
        path[strlen("/usr")] = '\0';
    return path;
}
