#include "cmd/ctl/scan/scan.h"

#include "base/strv.h"

void scan_note(Scan *scan, const char *format, ...)
{
    Text text = TEXT_FIXED(1024);
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    if (!strv_contains(scan->notes, text.data))
        strv_add(&scan->notes, text.data);
}

static void service_free(ScanService *service)
{
    ARRAY_FOREACH(lack, service->lacks, service->n_lacks) {
        free(lack->finding);
        free(lack->fix);
    }
    free(service->name);
    free(service->unit);
    free(service->container);
    free(service->pid_file);
    free(service->cgroup);
    free(service->written);
    free(service);
}

ScanService *scan_add(Scan *scan, const char *name)
{
    _cleanup_free_ ScanService *service = calloc(1, sizeof(ScanService));
    if (!service || array_reserve((void **)&scan->services, &scan->capacity, scan->n_services + 1,
                                  sizeof(ScanService *)) < 0)
        return NULL;
    service->name = strdup(name);
    if (!service->name)
        return NULL;
    scan->services[scan->n_services] = TAKE_PTR(service);
    return scan->services[scan->n_services++];
}

void service_disown_processes(ScanService *service)
{
    PROCESS_FOREACH(process, service)
        process->service = NULL;
    service->processes = NULL;
}

void scan_sweep(Scan *scan)
{
    size_t n = 0;
    SERVICE_FOREACH(service, scan)
    if (service->processes)
        scan->services[n++] = service;
    else
        service_free(service);
    scan->n_services = n;
}

static void policies_done(Policies *policies)
{
    ARRAY_FOREACH(policy, policies->items, policies->n)
        policy_free(*policy);
    free(policies->items);
}

void scan_done(Scan *scan)
{
    SERVICE_FOREACH(service, scan)
    service_free(service);
    free(scan->services);
    policies_done(&scan->presets);
    policies_done(&scan->policies);
    strv_free(scan->notes);
    scan_processes_done(&scan->processes);
}

/* The system's own come last. */
static int weight_compare(const void *a, const void *b)
{
    const ScanService *x = *(ScanService *const *)a, *y = *(ScanService *const *)b;
    if (x->is_system != y->is_system)
        return x->is_system ? 1 : -1;
    return x->weight != y->weight ? (x->weight < y->weight ? 1 : -1) : strcmp(x->name, y->name);
}

int scan_run(Scan *scan, const char *directory)
{
    int r = scan_processes_read(&scan->processes);
    if (r >= 0)
        r = presets_load(scan);
    if (r >= 0)
        r = services_find(scan);
    if (r >= 0)
        r = policies_match(scan, directory);
    if (r < 0 || scan->n_services == 0)
        return r;

    SERVICE_FOREACH(service, scan)
    service_find_shape(scan, service);
    r = families_merge(scan);
    if (r >= 0)
        r = unit_facts_read(scan);
    if (r < 0)
        return r;
    services_plan(scan);
    qsort(scan->services, scan->n_services, sizeof(ScanService *), weight_compare);
    return 0;
}
