/* Intrusive doubly linked lists, newest item first. An item has the fields `next` and `prev`. */
#pragma once

/* The body may remove or free the current item. */
#define LIST_FOREACH(item, head)                                                                  \
    for (__typeof__(*(head)) *item = (head), *item##_next; item && (item##_next = item->next, 1); \
         item = item##_next)

#define LIST_PREPEND(head, item)   \
    do {                           \
        (item)->prev = NULL;       \
        (item)->next = (head);     \
        if (head)                  \
            (head)->prev = (item); \
        (head) = (item);           \
    } while (0)

#define LIST_REMOVE(head, item)                \
    do {                                       \
        if ((item)->next)                      \
            (item)->next->prev = (item)->prev; \
        if ((head) == (item))                  \
            (head) = (item)->next;             \
        else                                   \
            (item)->prev->next = (item)->next; \
        (item)->next = (item)->prev = NULL;    \
    } while (0)
