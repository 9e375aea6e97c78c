/* The options that lower a policy's limits. */
#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "supervisor/options.h"

typedef struct {
    bool (*parse)(View text, uint64_t *amount, Error *error);
    UnitText (*describe)(uint64_t amount);
} Unit;

static bool parse_time(View text, uint64_t *amount, Error *error)
{
    Microseconds duration;
    if (!parse_duration(text, &duration, error))
        return false;
    *amount = (uint64_t)duration;
    return true;
}

static UnitText describe_time(uint64_t amount)
{
    return duration_text((Microseconds)amount);
}

static bool parse_count(View text, uint64_t *amount, Error *error)
{
    return view_to_number(text, amount) ||
           fail(error, "\"%.*s\" is not a whole number", VIEW_ARGS(text));
}

static UnitText describe_count(uint64_t amount)
{
    UnitText count;
    snprintf(count.text, sizeof count.text, "%" PRIu64, amount);
    return count;
}

static const Unit TIME = {parse_time, describe_time}, SIZE = {parse_size, size_text},
                  NUMBER = {parse_count, describe_count};

typedef struct {
    const char *name, *given;
    const Unit *unit;
    uint64_t *limit; /* 0 is none */
} Lowering;

static bool yields(const GivenOptions *given, const char *name)
{
    for (const char *const *each = given->yielding; each && *each; each++)
        if (strcmp(*each, name) == 0)
            return true;
    return false;
}

static bool lower(const GivenOptions *given, Lowering option, Error *error)
{
    const char *dashes = given->dashes ? given->dashes : "";
    uint64_t amount;
    if (!option.unit->parse(view_of(option.given), &amount, error))
        return fail_while(error, "%s%s", dashes, option.name);
    if (option.unit == &SIZE && amount < MIB)
        return fail(error, "%s%s %s is only %s; write a size such as 512M", dashes, option.name,
                    option.given, size_text(amount).text);
    if (amount == 0)
        return fail(error, "%s%s must be more than zero", dashes, option.name);
    if (*option.limit > 0 && amount > *option.limit)
        return yields(given, option.name) ||
               fail(error,
                    "%s%s %s is above the limit of %s, which %s can only lower; to raise it, put "
                    "`limits: {%s: %s}` in the policy",
                    dashes, option.name, option.given, option.unit->describe(*option.limit).text,
                    dashes[0] ? "a flag" : "an option", option.name, option.given);
    *option.limit = amount;
    return true;
}

bool options_lower_limits(const GivenOptions *given, Limits *limits, Error *error)
{
    const Lowering options[] = {
        {"timeout", given->timeout, &TIME, (uint64_t *)&limits->timeout},
        {"lifetime", given->lifetime, &TIME, (uint64_t *)&limits->lifetime},
        {"idle_timeout", given->idle_timeout, &TIME, (uint64_t *)&limits->idle_timeout},
        {"memory", given->memory, &SIZE, &limits->memory},
        {"disk", given->disk, &SIZE, &limits->disk},
        {"cpus", given->cpus, &NUMBER, &limits->cpus},
        {"processes", given->processes, &NUMBER, &limits->processes},
    };
    for (size_t i = 0; i < COUNT(options); i++)
        if (options[i].given && !lower(given, options[i], error))
            return false;
    return true;
}
