/* Lists files and directories of this host, each under its path in the shipped directory. These
 * functions block. */
#pragma once

#include "ship/items.h"

/* A file or directory that is shipped whole. A link that leads into it leads into its copy. */
struct root {
    char *source; /* a real path */
    char *path;   /* empty for the shipped directory itself */
};

/* A zeroed struct is empty. */
struct manifest {
    struct items items;
    struct root *roots;
    size_t nroots;
    struct table sources;   /* by path, for all that was added by name */
    struct strv plugins;    /* the shared objects in the trees that have_plugins */
    _Atomic bool cancelled; /* another thread may set it, to cut the listing short */
};

/* How a tree is listed. */
struct tree_rules {
    const char *ignored;  /* NULL, or lines as in .musterignore */
    const char *separate; /* NULL, or a root's SOURCE: if the tree holds it, it becomes a link */
    bool follows_links;   /* to directories that are not shipped; otherwise such links stay links */
    bool has_plugins;
    /* May be NULL. Given a file or a link that is about to be listed as ITEM, may make it a link or
     * give it a new head. TEXT is empty, and has room for either. */
    void (*edit)(const void *ctx, const char *source, struct item *item, struct buf *text);
    const void *ctx;
};

void manifest_fini(struct manifest *m);

/* Add every root before any tree is listed. */
void manifest_add_root(struct manifest *m, const char *real_source, const char *path);
/* If the file at the real path SOURCE is in a root, appends its shipped path to OUT. */
bool manifest_locate(const struct manifest *m, const char *source, struct buf *out);

/* Lists the file or directory SOURCE as PATH, and the directories above PATH. If PATH is taken by
 * the same file, does nothing. RULES may be NULL. */
bool manifest_add(struct manifest *m, const char *source, const char *path,
                  const struct tree_rules *rules, struct error *err);
void manifest_add_link(struct manifest *m, const char *path, const char *target);

/* What follows DIRECTORY and a slash in PATH, "" if the two are equal, and otherwise NULL. */
const char *path_below(const char *path, const char *directory);
/* Appends the relative path by which a link at PATH reaches TARGET. Both start at the same top. */
void path_between(struct span path, struct span target, struct buf *out);
