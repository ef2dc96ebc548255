/* Composes the content of `memgov top` as lines of plain text, without touching the terminal. */
#pragma once

#include "cmd/ctl/client.h"
#include "cmd/ctl/top/history.h"
#include "cmd/ctl/why/event-log.h"

typedef enum Order {
    ORDER_WEIGHT,
    ORDER_GROWTH,
    ORDER_LEFT,
    ORDER_NAME,
    ORDER_PID,
    ORDER_AGE,
    N_ORDERS,
} Order;

/* Names a worker, or with pid 0 a workload, or with an empty name too the overview. */
typedef struct Place {
    char workload[TARGET_MAX + 1];
    uint64_t pid;
} Place;

/* A table row that the cursor can select. */
typedef struct ViewRow {
    const WorkloadStatus *workload;
    const WorkerStatus *worker; /* or NULL */
    size_t line, titles_line;
} ViewRow;

typedef struct View {
    StatusReply all;
    Histories histories;
    Place place;
    Order order;
    bool reversed;

    /* The status and events of the worker that is open. */
    StatusReply one;
    EventLog log;

    /* Made by view_compose(). The entries are valid until `all` changes. */
    TextLayout layout;
    ViewRow *entries;
    size_t n_entries, entries_capacity;
} View;

void view_compose(View *view, size_t width);
void view_done(View *view);

/* The first letter of the name is the key that selects the order. */
const char *order_name(Order order);
