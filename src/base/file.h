/* Reads and writes whole files, and lists and makes directories. These functions block. Those that
 * take no struct error report a failure in errno. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* Appends the file's contents to OUT. Fails with EFBIG if the file holds more than LIMIT bytes. */
bool file_read(const char *path, size_t limit, struct buf *out);
/* Reads a small file of /proc or /sys, whose path is given by FORMAT, replacing OUT's contents.
 * Returns the text without outer white space; the text is empty if the file is missing. */
struct span file_read_at(struct buf *out, const char *format, ...) PRINTF(2);
bool file_write_all(int fd, struct span bytes);
/* Replaces the file atomically: readers see the old contents or the new, never a part. */
bool file_replace(const char *path, struct span bytes);

/* The names in a directory that do not start with a dot, sorted; none if it is missing. */
void file_list(const char *directory, struct strv *names);
bool file_make_directories(const char *path);
/* Joins a relative PATH to DIRECTORY, which may be NULL. The caller frees the result. */
char *file_resolve(const char *directory, const char *path);
const char *file_base_name(const char *path);

enum { TEXT_FILE_MAX = 16 << 20 };

/* Reads a file that the user named, of up to TEXT_FILE_MAX bytes. */
bool file_read_text(const char *path, struct buf *out, struct error *err);

/* These call PARSE for each line of a file that a person wrote. Each line loses its #-comment and
 * its outer white space, and is skipped if nothing is left. A '#' within quotes is text. An error
 * from PARSE is prefixed with the file's name and the line's number. */
typedef bool line_parser(void *ctx, struct span line, struct error *err);
bool text_parse_lines(struct span text, const char *name, line_parser *parse, void *ctx,
                      struct error *err);
bool file_parse_lines(const char *path, line_parser *parse, void *ctx, struct error *err);
