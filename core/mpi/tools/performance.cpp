// Performance variables, which are Weft's counters.
#include "tools.hpp"

#include <cstring>
#include <functional>
#include <map>
#include <optional>

namespace weft::mpi {
namespace {

constexpr Counter all_counters[] = {
    {WEFT_MESSAGES_SENT, MPI_T_PVAR_CLASS_COUNTER, "weft_messages_sent",
     "Messages sent, those of collectives and windows too"},
    {WEFT_BYTES_SENT, MPI_T_PVAR_CLASS_AGGREGATE, "weft_bytes_sent", "The bytes of those messages"},
    {WEFT_PROGRESS_TURNS, MPI_T_PVAR_CLASS_COUNTER, "weft_progress_turns",
     "How often the transports were polled"},
    {WEFT_LINKS, MPI_T_PVAR_CLASS_LEVEL, "weft_links", "Connections to peers"},
    {WEFT_POSTED_RECEIVES, MPI_T_PVAR_CLASS_LEVEL, "weft_posted_receives",
     "Receives that wait for their message"},
    {WEFT_UNEXPECTED_MESSAGES, MPI_T_PVAR_CLASS_LEVEL, "weft_unexpected_messages",
     "Messages that wait for their receive"},
};

bool is_level(const Counter &counter) { return counter.variable_class == MPI_T_PVAR_CLASS_LEVEL; }

/// A level is shown as it is. Anything else counts from 0, and only while it is started.
class Reading {
public:
    const Counter &counter;

    explicit Reading(const Counter &of) : counter(of) {}

    uint64_t value() const { return is_level(counter) ? now() : counted_ + gain(); }

    void start() { started_at_ = started_at_.value_or(now()); }

    void stop() {
        counted_ = value();
        started_at_.reset();
    }

    void set(uint64_t value) {
        counted_ = value;
        if (started_at_) { started_at_ = now(); }
    }

    /// Reads and resets, so that nothing between is lost.
    uint64_t take() {
        const uint64_t gained = gain();
        if (started_at_) { *started_at_ += gained; }
        return std::exchange(counted_, 0) + gained;
    }

private:
    /// After the job, Weft's counters are 0.
    uint64_t gain() const { return started_at_ ? std::max(now(), *started_at_) - *started_at_ : 0; }

    uint64_t now() const {
        uint64_t value = 0;
        check(weft_counter_read(counter.native, &value));
        return value;
    }

    uint64_t counted_ = 0;
    std::optional<uint64_t> started_at_;
};

using Readings = std::map<uintptr_t, Reading>;

std::map<uintptr_t, Readings> &tool_sessions() {
    static auto &sessions = *new std::map<uintptr_t, Readings>;
    return sessions;
}

template <class Handle> Handle new_handle() {
    static constinit uintptr_t last = 0x1000;
    return from_bits<Handle>(++last);
}

Readings &readings_of(MPI_T_pvar_session session) {
    const auto found = tool_sessions().find(bits(session));
    if (found == tool_sessions().end()) { fail(MPI_T_ERR_INVALID_SESSION, "it is no session"); }
    return found->second;
}

Reading &reading_of(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    Readings &readings = readings_of(session);
    const auto found = readings.find(bits(handle));
    if (found == readings.end()) { fail(MPI_T_ERR_INVALID_HANDLE, "the session has no such handle"); }
    return found->second;
}

/// `refusal` is the error for a level.
Reading &changeable(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int refusal) {
    Reading &reading = reading_of(session, handle);
    if (is_level(reading.counter)) { fail(refusal, "%s can only be read", reading.counter.name); }
    return reading;
}

void change(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int refusal, auto how) {
    const ToolCall call;
    if (handle != MPI_T_PVAR_ALL_HANDLES) {
        return std::invoke(how, changeable(session, handle, refusal));
    }
    for (auto &[own, reading] : readings_of(session)) { std::invoke(how, reading); }
}

void T_pvar_get_num(int *count) {
    const ToolCall call;
    needed(count) = counters().size();
}

void T_pvar_get_index(const char *name, int variable_class, int *index) {
    const ToolCall call;
    const auto *found = std::ranges::find_if(all_counters, [&](const Counter &counter) {
        return strcmp(counter.name, &needed(name)) == 0 && counter.variable_class == variable_class;
    });
    if (found == std::end(all_counters)) {
        fail(MPI_T_ERR_INVALID_NAME, "no counter has that name and class");
    }
    needed(index) = found - all_counters;
}

void T_pvar_get_info(int index, char *name, int *name_length, int *verbosity, int *variable_class,
                     MPI_Datatype *type, MPI_T_enum *values, char *help, int *help_length, int *binding,
                     int *read_only, int *continuous, int *atomic) {
    const ToolCall call;
    const Counter &counter = all_counters[valid_index(index, counters().size())];
    give_text(name, name_length, counter.name);
    give_text(help, help_length, counter.help);
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(variable_class, counter.variable_class);
    give(type, MPI_UNSIGNED_LONG_LONG);
    give(values, MPI_T_ENUM_NULL);
    give(binding, MPI_T_BIND_NO_OBJECT);
    give(read_only, is_level(counter));
    give(continuous, is_level(counter));
    give(atomic, !is_level(counter));
}

void T_pvar_session_create(MPI_T_pvar_session *session) {
    const ToolCall call;
    needed(session) = new_handle<MPI_T_pvar_session>();
    tool_sessions().try_emplace(bits(*session));
}

void T_pvar_session_free(MPI_T_pvar_session *session) {
    const ToolCall call;
    readings_of(needed(session));
    tool_sessions().erase(bits(std::exchange(*session, MPI_T_PVAR_SESSION_NULL)));
}

void T_pvar_handle_alloc(MPI_T_pvar_session session, int index, void *, MPI_T_pvar_handle *handle,
                         int *count) {
    const ToolCall call;
    Readings &readings = readings_of(session);
    const Counter &counter = all_counters[valid_index(index, counters().size())];
    needed(count) = 1;
    needed(handle) = new_handle<MPI_T_pvar_handle>();
    readings.try_emplace(bits(*handle), counter);
}

void T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle) {
    const ToolCall call;
    reading_of(session, needed(handle));
    readings_of(session).erase(bits(std::exchange(*handle, MPI_T_PVAR_HANDLE_NULL)));
}

void T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    change(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, &Reading::start);
}

void T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    change(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, &Reading::stop);
}

void T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    change(session, handle, MPI_T_ERR_PVAR_NO_WRITE, [](Reading &reading) { reading.set(0); });
}

void T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value) {
    const ToolCall call;
    needed(static_cast<unsigned long long *>(value)) = reading_of(session, handle).value();
}

void T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value) {
    const ToolCall call;
    needed(static_cast<unsigned long long *>(value)) =
        changeable(session, handle, MPI_T_ERR_PVAR_NO_WRITE).take();
}

void T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *value) {
    const ToolCall call;
    changeable(session, handle, MPI_T_ERR_PVAR_NO_WRITE)
        .set(needed(static_cast<const unsigned long long *>(value)));
}

} // namespace

std::span<const Counter> counters() { return all_counters; }

void clear_performance_variables() { tool_sessions().clear(); }

} // namespace weft::mpi

#include "tools/performance.inc"
