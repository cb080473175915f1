/* The sleep and wake protocol of the sm transport, for Spin.
 *
 * A writer stores a record and then, with no fence, looks whether the reader sleeps. Its store may
 * still be in a buffer then, as on x86 and ARM. The reader raises its flag, fences, looks again, and
 * sleeps: briefly the first time, which outlasts any store buffer, and then for good. A wait for room
 * is the same with the roles swapped. A lost wake-up shows as an invalid end state.
 *
 * -DNO_NAP and -DLOOK_FIRST each take one safeguard away. */
#define RECORDS 3

byte ring;    /* The records that the reader can see. */
byte stored;  /* Those that the writer has stored. */
bool wants;   /* Ring::reader_wants. */
bool bell;    /* The link's socket is readable. */

active proctype store_buffer() {
end:
    do
    :: atomic { ring < stored -> ring++ }
    od
}

/* Device::wake and Device::ring_bell. */
inline wake() {
    if
    :: wants ->
        atomic { raised = wants; wants = false }
        if
        :: raised -> bell = true
        :: else
        fi
    :: else
    fi
}

active proctype writer() {
    bool raised;
    do
    :: stored == RECORDS -> break
    :: else ->
#ifdef LOOK_FIRST
        wake(); stored++
#else
        stored++; wake()
#endif
    od
}

/* Waiter::sleep, Device::arm and Device::do_chores. */
active proctype reader() {
    byte taken;
    bool napped;
    do
    :: taken == RECORDS -> break
    :: taken < ring -> taken++; wants = false; napped = false
    :: taken < RECORDS && taken == ring ->
        wants = true;
        if
        :: taken < ring
        :: else ->
            if
            :: bell -> bell = false; napped = false
#ifndef NO_NAP
            /* The nap ends once all that was stored before it is visible. */
            :: !napped -> ring == stored; napped = true
#endif
            fi
        fi
    od
}
