#include "send_buffer.hpp"

#include "base/arguments.hpp"
#include "request.hpp"

#include <list>

namespace weft::mpi {

struct Copy {
    Bytes bytes;
    int64_t size;
    weft_request *sending = nullptr;
};

/// Waits for some copies to leave.
class Flush : public Operation {
public:
    explicit Flush(std::list<Copy> copies) : copies_(std::move(copies)) {}

    weft_request *start(weft_status &) override {
        std::vector<weft_request *> sends;
        for (const Copy &copy : copies_) { sends.push_back(copy.sending); }
        return join(sends);
    }

    Steps steps() const override { return Steps::none; }

private:
    std::list<Copy> copies_;
};

/// The attached memory only sets the limit. Copies live on the heap, where they cannot fragment it.
class SendBuffer {
public:
    void *const memory;
    const int64_t capacity;

    SendBuffer(void *memory, int64_t capacity) : memory(memory), capacity(capacity) {}

    void send(Comm &comm, int dest, int tag, const Buffer &data) {
        const Lock lock(mutex_);
        while (!copies_.empty() && has_left(copies_.front())) { copies_.pop_front(); }
        if (!has_room(data.size)) {
            check(weft_progress());
            copies_.remove_if([&](Copy &copy) { return has_left(copy); });
        }
        if (!has_room(data.size)) {
            fail(MPI_ERR_BUFFER, "the message has %lld bytes, and the attached buffer room for %lld",
                 static_cast<long long>(data.size), static_cast<long long>(capacity - used_));
        }
        Copy copy = {allocate(data.size), data.size};
        data.pack_to(copy.bytes.get());
        // A long message waits here for its receive, and so is not buffered a second time.
        check((copy.size > long_message ? weft_issend : weft_isend)(
            comm.native, dest, tag, copy.bytes.get(), copy.size, &copy.sending));
        used_ += copy.size;
        copies_.push_back(std::move(copy));
        check(weft_progress()); // The program will not wait for it, so it must not be held back.
    }

    std::unique_ptr<Operation> flush() {
        const Lock lock(mutex_);
        used_ = 0;
        return std::make_unique<Flush>(std::exchange(copies_, {}));
    }

private:
    static constexpr int64_t long_message = 64 << 10;

    bool has_room(int64_t size) const {
        return memory == MPI_BUFFER_AUTOMATIC || size <= capacity - used_;
    }

    bool has_left(Copy &copy) {
        int done = 0;
        weft_peek(copy.sending, &done, nullptr);
        if (done) {
            weft_request_free(copy.sending);
            assert(used_ >= copy.size);
            used_ -= copy.size;
        }
        return done;
    }

    std::mutex mutex_;
    std::list<Copy> copies_;
    int64_t used_ = 0;
};

namespace {

using Attachment = std::shared_ptr<SendBuffer>;

Attachment &process_buffer() {
    static auto &attachment = *new Attachment;
    return attachment;
}

void attach_buffer(Attachment &attachment, void *memory, int64_t size) {
    if (attachment) { fail(MPI_ERR_BUFFER, "a buffer is already attached"); }
    attachment = std::make_shared<SendBuffer>(
        memory, memory == MPI_BUFFER_AUTOMATIC ? 0 : not_negative(size, "size"));
}

void flush_buffer(const Attachment &attachment) {
    if (attachment) { run(*attachment->flush(), nullptr); }
}

void detach_buffer(Attachment &attachment, void *pointer, CountOut size) {
    flush_buffer(attachment);
    *static_cast<void **>(not_null(pointer, "buffer_addr")) = attachment ? attachment->memory : nullptr;
    size.set(attachment ? attachment->capacity : 0);
    attachment.reset();
}

MPI_Request start_flush(Owner owner, const Attachment &attachment) {
    return attachment ? Request::start(owner, attachment->flush()) : Request::complete(owner);
}

void Buffer_attach(void *memory, int64_t size) { attach_buffer(process_buffer(), memory, size); }
void Buffer_detach(void *pointer, CountOut size) { detach_buffer(process_buffer(), pointer, size); }
void Buffer_iflush(Out<MPI_Request> request) {
    *request = start_flush(MPI_COMM_NULL, process_buffer());
}
void Comm_attach_buffer(MPI_Comm comm, void *memory, int64_t size) {
    attach_buffer(Comm::of(comm).send_buffer, memory, size);
}
void Comm_detach_buffer(MPI_Comm comm, void *pointer, CountOut size) {
    detach_buffer(Comm::of(comm).send_buffer, pointer, size);
}
void Comm_flush_buffer(MPI_Comm comm) { flush_send_buffer(Comm::of(comm)); }
void Comm_iflush_buffer(MPI_Comm comm, Out<MPI_Request> request) {
    *request = start_flush(comm, Comm::of(comm).send_buffer);
}

void Session_attach_buffer(MPI_Session session, void *memory, int64_t size) {
    attach_buffer(Session::of(session).send_buffer, memory, size);
}

void Session_detach_buffer(MPI_Session session, void *pointer, CountOut size) {
    detach_buffer(Session::of(session).send_buffer, pointer, size);
}

void Session_flush_buffer(MPI_Session session) { flush_send_buffer(Session::of(session)); }

void Session_iflush_buffer(MPI_Session session, Out<MPI_Request> request) {
    *request = start_flush(Owner::of<Session>(session), Session::of(session).send_buffer);
}

const Attachment &buffer_for(const Comm &comm) {
    if (comm.send_buffer) { return comm.send_buffer; }
    return comm.session && comm.session->send_buffer ? comm.session->send_buffer : process_buffer();
}

} // namespace

void send_buffered(Comm &comm, int dest, int tag, const Buffer &data) {
    const Attachment &attachment = buffer_for(comm);
    if (!attachment) { fail(MPI_ERR_BUFFER, "no buffer is attached"); }
    attachment->send(comm, dest, tag, data);
}

void flush_send_buffer(Comm &comm) { flush_buffer(comm.send_buffer); }
void flush_send_buffer(Session &session) { flush_buffer(session.send_buffer); }
void flush_process_buffer() { flush_buffer(process_buffer()); }

} // namespace weft::mpi

#include "point_to_point/send_buffer.inc"
