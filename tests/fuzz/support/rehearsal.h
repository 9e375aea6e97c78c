/*
 * A real supervisor, in rehearsal. The target plays its sidecar and its guest, from a
 * script. The gateway and the machine are props, and so is the network (rehearsal_network.c).
 *
 * Each section of a script is a step, and the loop turns between two. A step's first byte says
 * what happens: one of the target's cues, or else a call that the sandbox's owner makes. In the
 * rest, "{{" and "}}" stand for a frame's or a text's length, which a fuzzer would seldom get
 * right.
 *
 * At the end, all of the log is checked (rehearsal_log.c).
 */
#pragma once

#include "supervisor/sandbox/parts.h"
#include "support/fuzz.h"

#define REHEARSAL_SECRET "Zq7-open-sesame"

/* The sidecar's ends of its lines to the supervisor. */
typedef struct {
    struct event_base *base;
    int channel, commands;
} Wings;

typedef struct {
    void (*enter)(Wings wings); /* takes the descriptors */
    /* False if `cue` is none of the target's. */
    bool (*act)(char cue, View bytes);
    void (*hang_up)(void);            /* the script is over, and the sandbox must not wait for it */
    void (*leave)(const char *cause); /* of the sandbox's failure, or NULL */
} Player;

void rehearsal_play(const Player *player, View script);

/* Sends what fits. */
void rehearsal_send(int fd, View bytes);

/* The rest is for the rehearsal's own files. */

/* The policy at the start, and the one that a script can change to. */
enum { REHEARSAL_POLICIES = 2 };
const Policy *rehearsal_policy(size_t index);
const Policy *rehearsal_policy_in_force(void);

void rehearsal_check_log(View log);
