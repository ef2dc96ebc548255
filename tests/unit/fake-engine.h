/* A real engine with one workload, whose events go to a list instead of the log. */
#pragma once

#include "engine/workload.h"
#include "policy/policy.h"
#include "unit/test.h"

typedef struct FakeEngine {
    Engine engine;
    Workload *workload;
    Feature feature;
    Text calls; /* a word for each call and event, in order */
} FakeEngine;

static void fake_engine_logged(Feature *feature, const Event *event)
{
    text_addf(&CONTAINER_OF(feature, FakeEngine, feature)->calls, "%s:%s ",
              action_code(event->decision->action), reason_code(event->decision->reason));
}

static void fake_engine_feature_free(Feature *feature)
{
    text_add(&CONTAINER_OF(feature, FakeEngine, feature)->calls, "feature-free ");
}

/* Give the workload a source next. */
static void fake_engine_init(FakeEngine *fake, char *const *settings)
{
    static const FeatureOps ops = { .logged = fake_engine_logged, .free = fake_engine_feature_free };
    Text error = TEXT_FIXED(256);
    Policy *policy;

    *fake = (FakeEngine){ 0 };
    CU_ASSERT_EQUAL_FATAL(
        policy_parse(&(PolicyInput){ .name = "test", .settings = settings }, &policy, &error), 0);
    CU_ASSERT_FATAL(engine_init(&fake->engine) >= 0);
    output_close(&fake->engine.output);
    CU_ASSERT_EQUAL_FATAL(workload_new(&fake->engine, policy, &fake->workload), 0);
    workload_add_feature(fake->workload, &fake->feature, &ops);
}

static void fake_engine_done(FakeEngine *fake)
{
    engine_done(&fake->engine);
    text_done(&fake->calls);
}

/* Takes a step, and returns its calls. */
static const char *fake_engine_step(FakeEngine *fake)
{
    text_clear(&fake->calls);
    workload_step(fake->workload);
    return text_string(&fake->calls);
}
