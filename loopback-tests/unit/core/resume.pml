/* The protocol of core/lib/peers/session.hpp. One end sends two frames and the other one. Each may move
 * to another link at any time: with the other end, in the middle of a replay, or with no fault at all.
 * A cut loses the end of what a link carries, each way. The last link is never cut.
 *
 * A frame's only content is its number, and a position is a number of frames. The receiver does not
 * look at the content, except to assert that it is the next one.
 *
 * Each of these takes a safeguard away:
 *   NO_SKIP    the receiver takes all of a replay
 *   NO_EPOCH   the receiver takes frames from any link
 *   FROM_SENT  the sender resumes from what it has sent, and not from what is confirmed */
#define FRAMES(end) (2 - (end))
#define LINKS 3

mtype = { frame, resume, confirm };

/* Indexed by link, and by the end that reads. A link's number is also its epoch. */
chan wire[2 * LINKS] = [4] of { mtype, byte };
bool cut[LINKS];

#define INBOX(link) wire[2 * (link) + me]
#define OUTBOX(link) wire[2 * (link) + 1 - me]

inline transmit(link, kind, value) {
    if
    :: cut[link] -> skip
    :: else -> OUTBOX(link)!kind(value)
    fi
}

inline take(link) {
    INBOX(link)?kind(value);
    if
    :: kind == confirm && value > confirmed -> confirmed = value
    :: kind == resume && link > in ->
        assert(value <= received);
        in = link;
#ifndef NO_SKIP
        to_skip = received - value
#endif
#ifdef NO_EPOCH
    :: kind == frame ->
#else
    :: kind == frame && link == in ->
#endif
        if
        :: to_skip > 0 -> to_skip--
        :: else -> assert(value == received); received++
        fi
    :: else -> skip
    fi;
    kind = 0;
    value = 0
}

proctype end(bit me) {
    byte out, sent, confirmed;
    byte in, received, to_skip;
    bool reported; /* One confirmation, at any moment, stands for all. */
    mtype kind;
    byte value;
    do
    :: atomic { sent < FRAMES(me) -> transmit(out, frame, sent); sent++ }
    :: atomic { received > 0 && !reported -> reported = true; transmit(in, confirm, received) }
    :: atomic {
        out < LINKS - 1 -> out++;
#ifndef FROM_SENT
        sent = confirmed;
#endif
        transmit(out, resume, sent)
    }
    :: atomic { nempty(INBOX(0)) -> take(0) }
    :: atomic { nempty(INBOX(1)) -> take(1) }
    :: atomic { nempty(INBOX(2)) -> take(2) }
    :: timeout -> break
    od;
    assert(received == FRAMES(1 - me))
}

init {
    atomic { run end(0); run end(1) }
    if
    :: cut[0] = true
    :: skip
    fi;
    if
    :: cut[1] = true
    :: skip
    fi
}
