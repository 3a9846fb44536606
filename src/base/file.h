/* Whole files and directory trees. These block; failures leave errno set. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* Adds the file to OUT; EFBIG if it holds more than LIMIT bytes. */
bool file_read(const char *path, size_t limit, struct buf *out);
/* Replaces OUT with a small file of /proc or /sys, and returns it trimmed: empty if it is missing.
 */
struct span file_read_at(struct buf *out, const char *format, ...) PRINTF(2);
bool file_write_all(int fd, struct span bytes);
/* Readers see the old contents or the new, never a part. */
bool file_replace(const char *path, struct span bytes);

/* The names in a directory that do not start with a dot, sorted; none if it is missing. */
void file_list(const char *directory, struct strv *names);
bool file_make_directories(const char *path);
/* PATH as seen from DIRECTORY, which may be NULL. The caller frees it. */
char *file_resolve(const char *directory, const char *path);
const char *file_base_name(const char *path);

enum { TEXT_FILE_MAX = 16 << 20 };

/* A file that the user named, of up to TEXT_FILE_MAX bytes. */
bool file_read_text(const char *path, struct buf *out, struct error *err);

/* Calls PARSE for each line of a file that a person wrote, without its #-comment and outer white
 * space, skipping those left empty. A '#' within quotes is text. An error gets NAME and the
 * line's number put before it. */
typedef bool line_parser(void *ctx, struct span line, struct error *err);
bool text_parse_lines(struct span text, const char *name, line_parser *parse, void *ctx,
                      struct error *err);
bool file_parse_lines(const char *path, line_parser *parse, void *ctx, struct error *err);
