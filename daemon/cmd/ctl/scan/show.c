/* Prints what `scan` found, as text and as JSON. */
#include "base/json.h"
#include "base/strv.h"
#include "cmd/ctl/scan/scan.h"
#include "linux/init.h"
#include "policy/policy-file.h"

static const char *const remedy_words[] = {
    [REMEDY_NO_POLICY] = "none",
    [REMEDY_WARN] = "warn",
    [REMEDY_RECYCLE] = "recycle",
    [REMEDY_RESTART] = "restart",
};

static const TableColumn columns[] = {
    { "NAME", .min_width = 16 },  { "WEIGHT", .right = true },
    { "SHAPE", .rank = 1 },       { "PROGRAM", .rank = 4, .min_width = 8 },
    { "PRESET", .rank = 2 },      { "REMEDY", .rank = 1 },
    { "POLICY", .min_width = 8 }, { "LACKS", .rank = 3, .min_width = 12 },
};

ShortText service_shape_text(const ScanService *service)
{
    if (service->n_units > 1)
        return short_text("%zu units", service->n_units);
    return service_is_pool(service) ? short_text("a pool of %u", service->n_workers)
                                    : short_text("one process");
}

static void row_add(Table *table, const ScanService *service)
{
    Text name = TEXT_FIXED(512), policy = TEXT_FIXED(128), lacks = TEXT_FIXED(128);
    text_addf(&name, "%s%s", service->name, service->container && !service->unit ? " (container)" : "");
    if (service->policy)
        text_addf(&policy, "%s%s", service->policy->name,
                  service->policy->workload.mode == MODE_OBSERVE ? " (observe)" : "");
    else if (service->written)
        text_addf(&policy, "%.*s (new)", (int)policy_name_length(basename(service->written)),
                  basename(service->written));
    else
        text_add(&policy, service->is_under_run ? "(memgov run)" : service->is_system ? "(system)" : "-");
    ARRAY_FOREACH(lack, service->lacks, service->n_lacks)
        text_addf(&lacks, "%s%s", lack == service->lacks ? "" : ", ", lack->name);

    table_add(table, service->is_system ? STYLE_FAINT : STYLE_PLAIN,
              (const char *[]){ name.data, format_size(service->weight).text,
                                service_shape_text(service).text, service->program,
                                service_preset(service) ? service_preset(service)->name : "-",
                                service_wants_policy(service) ? remedy_words[service->remedy] : "-",
                                policy.data, service->n_lacks > 0 ? lacks.data : NULL });
}

static void advice_show(const ScanService *service, TextLayout *layout)
{
    bool is_held_back = service_wants_policy(service) && service->remedy == REMEDY_WARN &&
                        !(service->preset && service->preset->workload.warn_only);
    if (service->n_lacks == 0 && !is_held_back)
        return;

    layout_add(layout, STYLE_PLAIN, "");
    layout_add(layout, STYLE_TITLE, service->name);
    if (is_held_back)
        layout_wrapf(layout, STYLE_PLAIN, "  ", "Its policy only warns, since %s.", service->why);
    ARRAY_FOREACH(lack, service->lacks, service->n_lacks) {
        layout_wrapf(layout, STYLE_PLAIN, "  ", "No %s: %s.", lack->name, lack->finding);
        layout_wrap(layout, STYLE_PLAIN, "    Fix: ", lack->fix);
    }
}

static void next_step_show(const Scan *scan, const char *directory, TextLayout *layout)
{
    size_t n_wanted = 0, n_written = 0;
    SERVICE_FOREACH(service, scan)
    {
        n_wanted += service_wants_policy(service);
        n_written += service->written != NULL;
    }

    if (n_written > 0)
        layout_wrapf(
            layout, STYLE_PLAIN, "",
            "Wrote %zu %s in observe mode to %s. The daemon reads " POLICY_DIRECTORY
            " when it starts, and on 'memgov reload'. Later, 'memgov report' tells what it would have done.",
            n_written, n_written == 1 ? "policy" : "policies", directory);
    else if (directory)
        layout_wrap(layout, STYLE_PLAIN, "", "No policy was written.");
    else if (n_wanted > 0)
        layout_wrapf(layout, STYLE_PLAIN, "",
                     "'memgov scan --write " POLICY_DIRECTORY
                     "' writes %zu %s in observe mode. REMEDY is what "
                     "each does about growth once it is enforced.",
                     n_wanted, n_wanted == 1 ? "policy" : "policies");
    else
        layout_wrap(layout, STYLE_PLAIN, "",
                    init_is_systemd()
                        ? "There is no policy to add."
                        : "There is no policy to add. To govern a process by its command line, see "
                          "match.command in memgov.conf(5).");
}

void scan_show(const Scan *scan, const char *directory, TextLayout *layout)
{
    _cleanup_(table_done)
        Table table = { .columns = columns, .n_columns = ELEMENTSOF(columns), .indent = "" };
    SERVICE_FOREACH(service, scan)
    row_add(&table, service);
    if (table.n_rows > 0)
        table_show(&table, layout);
    else
        layout_add(layout, STYLE_PLAIN, "No service or container was found.");

    SERVICE_FOREACH(service, scan)
    advice_show(service, layout);
    layout_add(layout, STYLE_PLAIN, "");
    STRV_FOREACH(note, scan->notes)
        layout_wrap(layout, STYLE_WARNING, "", *note);
    next_step_show(scan, directory, layout);
}

static void service_write_json(const ScanService *service, Text *out)
{
    json_object_begin(out, NULL);
    json_add_string(out, "name", service->name);
    json_add_string(out, "kind", service->unit ? "service" : service->container ? "container" : "processes");
    json_add_string(out, "container", service->n_units > 1 ? NULL : service->container);
    json_add_signed(out, "pid", service->leader->pid);
    json_add_string(out, "program", service->program);
    json_add_unsigned(out, "weight", service->weight);
    json_add_string(out, "shape",
                    service->n_units > 1       ? "family"
                    : service_is_pool(service) ? "pool"
                                               : "process");
    json_add_unsigned(out, "workers", service->n_units > 1 ? service->n_units : service->n_workers);
    json_add_string(out, "preset", service_preset(service) ? service_preset(service)->name : NULL);
    json_add_bool(out, "system", service->is_system);
    json_add_bool(out, "governed", service->policy || service->is_under_run);
    json_add_string(out, "policy", service->policy ? service->policy->name : NULL);
    json_add_string(out, "remedy", remedy_words[service->remedy]);
    json_add_string(out, "why", service->why);
    json_add_string(out, "written", service->written);

    json_array_begin(out, "lacks");
    ARRAY_FOREACH(lack, service->lacks, service->n_lacks) {
        json_object_begin(out, NULL);
        json_add_string(out, "name", lack->name);
        json_add_string(out, "finding", lack->finding);
        json_add_string(out, "fix", lack->fix);
        json_object_end(out);
    }
    json_array_end(out);
    json_object_end(out);
}

void scan_write_json(const Scan *scan, Text *out)
{
    json_object_begin(out, NULL);
    json_array_begin(out, "services");
    SERVICE_FOREACH(service, scan)
    service_write_json(service, out);
    json_array_end(out);
    json_array_begin(out, "notes");
    STRV_FOREACH(note, scan->notes)
        json_add_string(out, NULL, *note);
    json_array_end(out);
    json_object_end(out);
    text_add(out, "\n");
}
