#include "tap/capture.h"

#include <inttypes.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <unistd.h>

#include "base/library.h"
#include "base/memory.h"
#include "tap/gateway.h"

static Library libpcap = {.name = SONAME_PCAP};
#define PCAP(name) LIBRARY_FUNCTION(libpcap, name)

typedef struct {
    int frame_size, ring_size;
    int delay_ms; /* for which the kernel may collect frames; 0 hands each over at once */
    const char *filter;
} Settings;

/* The kernel applies the filter, so proxied traffic costs next to nothing and the ring is small. */
static const Settings REFUSED_FRAMES = {
    .frame_size = 96,
    .ring_size = 128 * KIB,
    .filter = "not arp and not (ether dst " GATEWAY_MAC " and ip src " GUEST_ADDRESS
              " and (ip proto 6 or udp dst port 53))",
};

static const Settings ALL_FRAMES = {.frame_size = 128 * KIB, .ring_size = 32 * MIB, .delay_ms = 10};

struct Capture {
    pcap_t *pcap;
    struct event *readable;
    int delay_ms;
    unsigned dropped; /* by the kernel, when last asked */

    const CaptureHandler *handler;
    void *context;

    pcap_dumper_t *file;
    uint64_t room, missing;
};

static void on_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
    Capture *capture = (void *)context;
    uint64_t size = sizeof *header + header->caplen;
    if (capture->handler) {
        View frame = {(const char *)bytes, header->caplen};
        capture->handler->on_refused(capture->context, frame, header->len);
    } else if (size <= capture->room) {
        PCAP(pcap_dump)((u_char *)capture->file, header, bytes);
        capture->room -= size;
    } else {
        capture->missing++;
    }
}

static void count_dropped(Capture *capture)
{
    struct pcap_stat statistics;
    if (PCAP(pcap_stats)(capture->pcap, &statistics) != 0 || statistics.ps_drop == capture->dropped)
        return;
    unsigned count = statistics.ps_drop - capture->dropped;
    capture->dropped = statistics.ps_drop;
    capture->missing += count;
    if (capture->handler)
        capture->handler->on_missed(capture->context, count);
}

/* A bounded number at a time, so that a flood cannot keep the loop from all else. */
static void on_readable(UNUSED int fd, UNUSED short what, void *context)
{
    Capture *capture = context;
    if (PCAP(pcap_dispatch)(capture->pcap, 4096, on_frame, context) < 0)
        event_del(capture->readable); /* the link has gone */
    count_dropped(capture);
}

static bool activate(pcap_t *pcap, const Settings *settings)
{
    PCAP(pcap_set_snaplen)(pcap, settings->frame_size);
    PCAP(pcap_set_buffer_size)(pcap, settings->ring_size);
    PCAP(pcap_set_timeout)(pcap, settings->delay_ms);
    PCAP(pcap_set_immediate_mode)(pcap, settings->delay_ms == 0);
    char message[PCAP_ERRBUF_SIZE];
    if (PCAP(pcap_activate)(pcap) < 0 || PCAP(pcap_setnonblock)(pcap, 1, message) != 0)
        return false;
    if (!settings->filter)
        return true;
    /* Not by "inbound" in the filter: libpcap filters the first frames itself, and lacks that. */
    int on = 1;
    if (setsockopt(PCAP(pcap_fileno)(pcap), SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on) !=
        0)
        return false;
    struct bpf_program program;
    if (PCAP(pcap_compile)(pcap, &program, settings->filter, 1, PCAP_NETMASK_UNKNOWN) != 0)
        return false;
    bool filtered = PCAP(pcap_setfilter)(pcap, &program) == 0;
    PCAP(pcap_freecode)(&program);
    return filtered;
}

bool capture_prepare(Error *error)
{
    return library_load(&libpcap, error);
}

static Capture *capture_open(struct event_base *base, const Settings *settings, Error *error)
{
    if (!capture_prepare(error))
        return NULL;
    char message[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = PCAP(pcap_create)(GATEWAY_LINK, message);
    if (!pcap || !activate(pcap, settings)) {
        fail(error, "cannot watch the gateway's link: %s",
             pcap ? PCAP(pcap_geterr)(pcap) : message);
        if (pcap)
            PCAP(pcap_close)(pcap);
        return NULL;
    }
    Capture *capture = NEW(Capture);
    capture->pcap = pcap;
    capture->delay_ms = settings->delay_ms;
    capture->readable = allocated(event_new(base, PCAP(pcap_get_selectable_fd)(pcap),
                                            EV_READ | EV_PERSIST, on_readable, capture));
    event_add(capture->readable, NULL);
    return capture;
}

Capture *capture_refused(struct event_base *base, const CaptureHandler *handler, void *context,
                         Error *error)
{
    Capture *capture = capture_open(base, &REFUSED_FRAMES, error);
    if (capture) {
        capture->handler = handler;
        capture->context = context;
    }
    return capture;
}

Capture *capture_to_file(struct event_base *base, int fd, uint64_t limit, Error *error)
{
    Capture *capture = capture_open(base, &ALL_FRAMES, error);
    if (!capture) {
        close(fd);
        return NULL;
    }
    capture->file = allocated(PCAP(pcap_dump_fopen)(capture->pcap, allocated(fdopen(fd, "w"))));
    capture->room = limit;
    return capture;
}

/* The ring is left to the end of the process: closing it waits tens of milliseconds for RCU. */
bool capture_finish(Capture *capture, Error *error)
{
    poll(NULL, 0, 3 * capture->delay_ms);
    while (PCAP(pcap_dispatch)(capture->pcap, -1, on_frame, (u_char *)capture) > 0)
        continue;
    count_dropped(capture);
    event_del(capture->readable);
    if (!capture->file)
        return true;
    if (PCAP(pcap_dump_flush)(capture->file) != 0 || ferror(PCAP(pcap_dump_file)(capture->file)))
        return fail_errno(error, "cannot write the capture");
    return capture->missing == 0 ||
           fail(error,
                "the capture lacks %" PRIu64 " packets, which came too fast or passed limits.log",
                capture->missing);
}
