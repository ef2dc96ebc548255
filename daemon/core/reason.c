#include "core/reason.h"

#define CODE(name, code) code,

const char *action_code(Action action)
{
    static const char *const codes[] = { ACTIONS(CODE) };
    return codes[action];
}

const char *reason_code(Reason reason)
{
    static const char *const codes[] = { REASONS(CODE) };
    return codes[reason];
}
