/* What a run's figures leave out: processes that outlive the command, and servers that did its work. */
#pragma once

#include "sources/tree/tree.h"

/* Start from zero. */
typedef struct Outsiders {
    unsigned clients; /* a bit for each kind of server whose client was seen at work */
} Outsiders;

void outsiders_sample(Outsiders *outsiders, const Tree *tree);
/* Logs both, once the command has ended. */
void outsiders_report(const Outsiders *outsiders, const Tree *tree);
