/* Macros and inline helpers for cleanup, arrays, strings and arithmetic, which every layer uses. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define _unused_ __attribute__((unused))

#define DIGITS "0123456789"

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_FOREACH(item, array, n) \
    for (__typeof__((array)[0]) *item = (array); item && item < (array) + (n); item++)
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate their arguments twice. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MAX(low, MIN(value, high))

/* Hands a pointer to a new owner, so that a cleanup attribute leaves it alone. */
#define TAKE_PTR(variable)                        \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = NULL;                        \
        taken_;                                   \
    })

/* Defines `destructorp`, for use as _cleanup_(destructorp). */
#define DEFINE_CLEANUP(type, destructor)              \
    static inline void destructor##p(type **variable) \
    {                                                 \
        if (*variable)                                \
            destructor(*variable);                    \
    }

static inline void freep(void *variable)
{
    free(*(void **)variable);
}
#define _cleanup_free_ _cleanup_(freep)

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows the prefix, or NULL. */
static inline const char *startswith(const char *text, const char *prefix)
{
    size_t n = strlen(prefix);
    return strncmp(text, prefix, n) == 0 ? text + n : NULL;
}

/* Saturating arithmetic: the result stops at 0 or UINT64_MAX. */
static inline uint64_t less_by(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t more_by(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Makes room for n items in a heap array, which keeps its contents even on failure. */
#define ARRAY_RESERVE(array, capacity, n) array_reserve((void **)&(array), &(capacity), n, sizeof(*(array)))

static inline int array_reserve(void **array, size_t *capacity, size_t n, size_t item_size)
{
    if (n <= *capacity)
        return 0;

    size_t larger = MAX(n, *capacity + *capacity / 2);
    void *moved = reallocarray(*array, larger, item_size);
    if (!moved)
        return -ENOMEM;

    *array = moved;
    *capacity = larger;
    return 0;
}
