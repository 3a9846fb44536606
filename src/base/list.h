/* A doubly linked list of things that embed their links. All zeros is an empty list. */
#pragma once

#include <stddef.h>

struct list_link {
    struct list_link *prev, *next;
};

struct list {
    struct list_link *first, *last;
    size_t count;
};

/* The TYPE whose MEMBER is LINK. */
#define LIST_ITEM(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

/* The same, but NULL for a NULL link. */
static inline void *list_item_or_null(struct list_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* Declares ITEM as each TYPE of the list in turn. The body may remove and free that one. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIST_FOR_EACH(item, list, type, member)                                                    \
    for (type *item = list_item_or_null((list)->first, offsetof(type, member)), *item##_next;      \
         item && (item##_next = list_item_or_null(item->member.next, offsetof(type, member)), 1);  \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

void list_append(struct list *list, struct list_link *link);
void list_remove(struct list *list, struct list_link *link);
