/* TEST(name) { ... } defines a CUnit test, in a suite named after its file. */
#pragma once

#include <CUnit/CUnit.h>

#include "base/quantity.h"

void test_register(const char *file, const char *name, void (*function)(void));

#define TEST(name)                                                 \
    static void test_##name(void);                                 \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        test_register(__FILE__, #name, test_##name);               \
    }                                                              \
    static void test_##name(void)
