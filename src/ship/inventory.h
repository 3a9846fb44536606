/* Tells the files that were shipped to a host from those that its ranks have made or changed. The
 * inventory is a file with a hash of each shipped file's path, inode, size and mtime. These
 * functions block. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

/* Appends to RECORDS the record of the file that has been shipped as PATH. */
void inventory_record(struct span path, const struct stat *file, struct buf *records);

enum file_origin {
    FILE_SHIPPED,
    FILE_RESULT,
    FILE_BYTECODE, /* Python writes a cache beside any module that it imports; it is no result */
};

struct found_file {
    int directory;
    const char *name, *path; /* within DIRECTORY, and within the tree */
    struct stat status;
    enum file_origin origin;
};

/* Which of a directory's contents to visit. */
enum descent { DESCEND_NOT, DESCEND_TO_ALL, DESCEND_TO_DIRECTORIES };

/* The result counts only for a directory. Each directory that was entered is removed afterwards if
 * it is empty and the walk is to PRUNE. No link is followed. */
typedef enum descent file_visitor(void *ctx, const struct found_file *file);
/* Visits the files below the directory TREE. False if it or the file INVENTORY cannot be read. */
bool inventory_walk(const char *inventory, const char *tree, bool prune, file_visitor *visit,
                    void *ctx);

/* Removes the file or directory at PATH within TREE. */
void remove_within(const char *tree, const char *path);
