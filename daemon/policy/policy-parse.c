/* Builds a policy from its layers: the --set options, the drop-ins, the file, and its chain of presets. */
#include "base/strv.h"
#include "policy/policy-draft.h"

void document_done(Document *document)
{
    free(TAKE_PTR(document->path));
    text_done(&document->contents);
}

Policy *policy_free(Policy *policy)
{
    if (policy) {
        schema_done(&policy_schema, policy);
        strv_free(policy->environment);
        strv_free(policy->origins);
        free(policy->name);
        free(policy);
    }
    return NULL;
}

void host_config_done(HostConfig *config)
{
    schema_done(&host_config_schema, config);
    config->origins = strv_free(config->origins);
}

static int chain_extend(char ***chain, const char *name, Text *cause)
{
    bool loops = false;
    STRV_FOREACH(link, *chain)
        loops |= streq(*link, name);
    if (!loops && strv_length(*chain) < PRESET_DEPTH_MAX)
        return strv_add(chain, name);

    if (loops)
        text_add(cause, "presets form a loop: ");
    else
        text_addf(cause, "more than %d presets in a chain: ", PRESET_DEPTH_MAX);
    STRV_FOREACH(link, *chain)
        text_addf(cause, "%s -> ", *link);
    text_add(cause, name);
    return -ELOOP;
}

static void presets_read(Draft *draft, const PolicyInput *input)
{
    _cleanup_(strv_freep) char **chain = NULL;
    while (draft->preset && !draft->gave_up) {
        _cleanup_free_ char *name = TAKE_PTR(draft->preset);
        _cleanup_(document_done) Document document = { 0 };
        Text cause = TEXT_FIXED(CAUSE_SIZE);

        int r = chain_extend(&chain, name, &cause);
        if (r == 0 && !input->preset_read) {
            text_addf(&cause, "no preset '%s'", name);
            r = -ENOENT;
        }
        if (r == 0)
            r = input->preset_read(name, input->use, &document, &cause);
        draft_fail(draft, draft->preset_origin, r, cause.data);

        draft->preset_origin = (Origin){ 0 };
        if (r == 0)
            draft_read_document(draft, &document, (DropIns){ 0 });
    }
}

int policy_parse(const PolicyInput *input, Policy **ret, Text *error)
{
    _cleanup_(policy_freep) Policy *policy = malloc(sizeof(Policy));
    if (policy) {
        *policy = policy_defaults;
        policy->name = strdup(input->name);
    }
    if (!policy || !policy->name) {
        policy_error_add(error, input->name, 0, "out of memory");
        return -ENOMEM;
    }

    _cleanup_(draft_done) Draft draft = {
        .schema = &policy_schema,
        .object = policy,
        .environment = &policy->environment,
        .n_drop_ins = (unsigned)input->drop_ins.n,
        .first_preset_layer = input->document && !input->is_preset ? 2 + (unsigned)input->drop_ins.n : 1,
        .error = error,
    };
    draft_read_settings(&draft, input->settings);
    if (input->document)
        draft_read_document(&draft, input->document, input->drop_ins);
    presets_read(&draft, input);

    /* After a fault some key lacks its value, so checking for contradictions would report false ones. */
    if (draft.result == 0)
        policy_draft_finish(&draft, input->use);
    policy->origins = TAKE_PTR(draft.origin_notes);
    if (draft.result == 0)
        *ret = TAKE_PTR(policy);
    return draft.result;
}

int host_config_parse(Document *document, DropIns drop_ins, HostConfig *ret, Text *error)
{
    HostConfig config = host_config_defaults;
    _cleanup_(draft_done) Draft draft = {
        .schema = &host_config_schema, .object = &config, .n_drop_ins = (unsigned)drop_ins.n, .error = error
    };
    draft_read_document(&draft, document, drop_ins);
    config.origins = TAKE_PTR(draft.origin_notes);

    if (draft.result == 0)
        *ret = config;
    else
        host_config_done(&config);
    return draft.result;
}
