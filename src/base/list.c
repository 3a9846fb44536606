#include "base/list.h"

void list_append(struct list *list, struct list_link *link)
{
    *link = (struct list_link){.prev = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

void list_prepend(struct list *list, struct list_link *link)
{
    *link = (struct list_link){.next = list->first};
    *(list->first ? &list->first->prev : &list->last) = link;
    list->first = link;
    list->count++;
}

void list_remove(struct list *list, struct list_link *link)
{
    if (link->prev)
        link->prev->next = link->next;
    if (link->next)
        link->next->prev = link->prev;
    if (list->first == link)
        list->first = link->next;
    if (list->last == link)
        list->last = link->prev;
    list->count--;
}
