#include "audit/metrics/survey.h"
#include "state_fixture.h"

static const char *page_of(Survey *survey)
{
    static Buffer page;
    for (Microseconds pause = 0; pause == 0;)
        assert_ok(survey_step(survey, &pause, &error));
    buffer_truncate(&page, 0);
    survey_write(survey, &page);
    return buffer_string(&page);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

#define assert_sample(page, sample) ck_assert_msg(strstr(page, "\n" sample "\n"), "no %s", sample)

TEST(no_record_can_multiply_the_series)
{
    enter_scratch_folder();
    Survey *survey = survey_new(STATE, 0);
    size_t lines = count_lines(page_of(survey));
    Log *log = start_log("a");
    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *name = string_format("name%d", i), *odd = string_format("\"}\n\xff%d", i);
        AUTO_FREE char *purl = string_format("pkg:%s/a", name);
        WRITE(log, REQUEST, ALLOWED, TEXT(CREDENTIAL, odd));
        WRITE(log, REQUEST, ALLOWED, TEXT(CREDENTIAL, name));
        WRITE(log, REQUEST, DENIED(name));
        WRITE(log, RESPONSE, NUMBER(STATUS, (uint64_t)i * 1000), TEXT(REASON, name));
        WRITE(log, PACKAGE, ALLOWED, TEXT(PURL, purl));
        WRITE(log, LLM, TEXT(PROVIDER, name), TEXT(MODEL, name), NUMBER(INPUT_TOKENS, INT64_MAX));
    }
    finish_log(log);
    const char *page = page_of(survey);
    ck_assert_uint_eq(count_lines(page), lines + 64);
    assert_sample(page, "weir_credential_uses_total{credential=\"name63\"} 1");
    assert_sample(page, "weir_credential_uses_total{credential=\"other\"} 336");
    assert_sample(page, "weir_refusals_total{reason=\"other\"} 200");
    assert_sample(page, "weir_model_tokens_total{provider=\"other\",kind=\"input\"} 20000000000");
    survey_free(survey);
}

TEST(a_refusal_counts_once_and_a_bucket_includes_its_bound)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, DNS, DENIED("metadata_address"));
    WRITE(log, CONNECT, DENIED("metadata_address"), NUMBER(CONNECTION, 1));
    WRITE(log, REQUEST, DENIED("metadata_address"), NUMBER(CONNECTION, 1));
    WRITE(log, REQUEST, DENIED("metadata_address"), NUMBER(CONNECTION, 1));
    WRITE(log, PACKET, DENIED("not_tcp"), NUMBER(COUNT, 7));
    WRITE(log, DNS, DENIED("query_limit"), NUMBER(COUNT, 40));
    WRITE(log, RESPONSE, NUMBER(DURATION_US, 5000));
    WRITE(log, RESPONSE, NUMBER(DURATION_US, 5001));
    WRITE(log, RESPONSE, NUMBER(DURATION_US, HOUR));
    finish_log(log);
    Survey *survey = survey_new(STATE, 0);
    const char *page = page_of(survey);
    assert_sample(page, "weir_refusals_total{reason=\"metadata_address\"} 2");
    assert_sample(page, "weir_refusals_total{reason=\"not_tcp\"} 7");
    assert_sample(page, "weir_dns_queries_total{verdict=\"deny\"} 41");
    assert_sample(page, "weir_request_duration_seconds_bucket{le=\"0.005\"} 1");
    assert_sample(page, "weir_request_duration_seconds_bucket{le=\"300\"} 2");
    assert_sample(page, "weir_request_duration_seconds_bucket{le=\"+Inf\"} 3");
    assert_sample(page, "weir_request_duration_seconds_sum 3600.010001");

    /* A log that is put in its place again is not counted again. */
    ck_assert(rename(LOG("a"), "aside") == 0 && rename("aside", LOG("a")) == 0);
    assert_sample(page_of(survey), "weir_refusals_total{reason=\"not_tcp\"} 7");
    survey_free(survey);
}
