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

static inline void list_append(struct list *list, struct list_link *link)
{
    *link = (struct list_link){.prev = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

static inline void list_remove(struct list *list, struct list_link *link)
{
    *(link == list->first ? &list->first : &link->prev->next) = link->next;
    *(link == list->last ? &list->last : &link->next->prev) = link->prev;
    list->count--;
}
