#include "vmm/guest/surveyor.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/agent_protocol.h"
#include "base/file.h"
#include "base/memory.h"
#include "vmm/guest/survey.h"

typedef struct {
    uint32_t command;
    SurveyMark mark;
} Running;

typedef struct {
    Survey *survey; /* NULL until it is told to begin */
    Running *running;
    size_t count;
    Buffer orders, answers;
} Surveyor;

static void mark(Surveyor *surveyor, uint32_t command)
{
    *APPEND(surveyor->running, surveyor->count) = (Running){command, survey_open(surveyor->survey)};
    size_t frame = wire_begin(&surveyor->answers, SURVEY_MARK);
    wire_u32(&surveyor->answers, command);
    wire_end(&surveyor->answers, frame);
}

static void report(Surveyor *surveyor, uint32_t command)
{
    for (size_t i = 0; i < surveyor->count; i++) {
        Running *running = &surveyor->running[i];
        if (running->command != command)
            continue;
        survey_report(surveyor->survey, &running->mark, command, &surveyor->answers);
        survey_close(surveyor->survey, &running->mark);
        *running = surveyor->running[--surveyor->count];
        return;
    }
}

static bool obey_orders(Surveyor *surveyor, int line)
{
    ssize_t count = read(line, buffer_reserve(&surveyor->orders, KIB), KIB);
    if (count <= 0)
        return false;
    buffer_commit(&surveyor->orders, (size_t)count);
    View rest = buffer_view(&surveyor->orders);
    for (Frame order; wire_next(&rest, KIB, &order) == FRAME_WHOLE;) {
        if (order.type == SURVEY_BEGIN)
            surveyor->survey = survey_new("/.", cursor_u64(&order.payload), true);
        else
            (order.type == SURVEY_MARK ? mark : report)(surveyor, cursor_u32(&order.payload));
    }
    buffer_consume(&surveyor->orders, buffer_length(&surveyor->orders) - rest.length);
    bool is_sent = fd_write_all(line, buffer_view(&surveyor->answers));
    buffer_free(&surveyor->answers);
    return is_sent;
}

void surveyor_serve(int line)
{
    static Surveyor surveyor;
    prctl(PR_SET_NAME, "weir-surveyor");
    for (bool is_open = true; is_open;) {
        struct pollfd watches[] = {{.fd = line, .events = POLLIN}, {.fd = -1}};
        int patience = surveyor.survey ? survey_watch(surveyor.survey, &watches[1]) : -1;
        poll(watches, COUNT(watches), patience);
        if (watches[0].revents)
            is_open = obey_orders(&surveyor, line);
        else if (surveyor.survey)
            survey_advance(surveyor.survey, &watches[1]);
    }
}
