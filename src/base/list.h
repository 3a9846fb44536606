/* A doubly linked list whose items embed their links. A zeroed list is empty. */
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

/* As LIST_ITEM, given the member's offset, but returns NULL for a NULL link. */
static inline void *list_item_or_null(struct list_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* Loops over the list with ITEM, a pointer to TYPE. The body may remove and free the current
 * item. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIST_FOR_EACH(item, list, type, member)                                                    \
    for (type *item = list_item_or_null((list)->first, offsetof(type, member)), *item##_next;      \
         item && (item##_next = list_item_or_null(item->member.next, offsetof(type, member)), 1);  \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

void list_append(struct list *list, struct list_link *link);
void list_prepend(struct list *list, struct list_link *link);
void list_remove(struct list *list, struct list_link *link);
