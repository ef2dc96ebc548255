/* Runs every test, or those whose file or name contains the argument. */
#include <CUnit/Basic.h>

#include "unit/test.h"

typedef struct Test {
    const char *file, *name;
    void (*function)(void);
} Test;

static Test *tests;
static size_t n_tests, tests_capacity;

void test_register(const char *file, const char *name, void (*function)(void))
{
    if (ARRAY_RESERVE(tests, tests_capacity, n_tests + 1) < 0)
        abort();
    tests[n_tests++] = (Test){ file, name, function };
}

int main(int argc, char **argv)
{
    const char *only = argc > 1 ? argv[1] : "";
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;

    ARRAY_FOREACH(test, tests, n_tests) {
        if (!strstr(test->file, only) && !strstr(test->name, only))
            continue;

        CU_pSuite suite = CU_get_suite(test->file);
        if (!CU_add_test(suite ? suite : CU_add_suite(test->file, NULL, NULL), test->name, test->function))
            return EXIT_FAILURE;
    }

    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
