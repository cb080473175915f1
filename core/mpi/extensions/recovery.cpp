// User-level failure mitigation, as the MPI Forum's working group has drafted it.
#include "recovery.hpp"

#include "communicators/comm.hpp"
#include "communicators/group.hpp"
#include "point_to_point/request.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include <link.h>

namespace weft::mpi {
namespace {

void Comm_revoke(MPI_Comm comm) { check(weft_comm_revoke(Comm::of(comm).native)); }

void Comm_is_revoked(MPI_Comm comm, Out<int> flag) {
    check(weft_comm_is_revoked(Comm::of(comm).native, &*flag));
}

/// The list only grows, so its start is the same in a later call.
MPI_Group first_failed(const Comm &comm, int count) {
    std::vector<weft_process> failed(count);
    int known = 0;
    check(weft_comm_failed(comm.native, failed.data(), count, &known));
    Members members;
    for (const weft_process process : failed) { members.push_back(process); }
    return make_group(std::move(members), comm.session);
}

int count_failed(const Comm &comm) {
    int count = 0;
    check(weft_comm_failed(comm.native, nullptr, 0, &count));
    return count;
}

void Comm_get_failed(MPI_Comm handle, Out<MPI_Group> group) {
    const Comm &comm = Comm::of(handle);
    *group = first_failed(comm, count_failed(comm));
}

void Comm_ack_failed(MPI_Comm comm, int count, Out<int> acknowledged) {
    check(weft_comm_acknowledge(Comm::of(comm).native, not_negative(count, "num_to_ack"),
                                &*acknowledged));
}

void Comm_failure_ack(MPI_Comm handle) {
    const Comm &comm = Comm::of(handle);
    check(weft_comm_acknowledge(comm.native, count_failed(comm), nullptr));
}

void Comm_failure_get_acked(MPI_Comm handle, Out<MPI_Group> group) {
    const Comm &comm = Comm::of(handle);
    int acknowledged = 0;
    check(weft_comm_acknowledge(comm.native, 0, &acknowledged));
    *group = first_failed(comm, acknowledged);
}

uint32_t *as_bits(Out<int> flag) { return reinterpret_cast<uint32_t *>(&*flag); }

void Comm_agree(MPI_Comm comm, Out<int> flag) {
    check(weft_comm_agree(Comm::of(comm).native, as_bits(flag), nullptr));
}

void Comm_iagree(MPI_Comm comm, Out<int> flag, Out<MPI_Request> request) {
    weft_request *pending = nullptr;
    check(weft_comm_agree(Comm::of(comm).native, as_bits(flag), &pending));
    *request = Request::track(comm, pending);
}

void Comm_shrink(MPI_Comm handle, Out<MPI_Comm> result) {
    const Comm &comm = Comm::of(handle);
    weft_comm *survivors = nullptr;
    check(weft_comm_shrink(comm.native, &survivors, nullptr));
    *result = hand_out(comm.derive(survivors));
}

/// The handle is given out at once, since Fortran's is a copy that cannot be written later.
class Shrinking final : public Operation {
public:
    explicit Shrinking(Comm &comm) : old_(&comm), new_(comm.derive_empty()) {}

    [[nodiscard]] const Ref<Comm> &result() const { return new_; }

    weft_request *start(weft_status &) override {
        weft_request *pending = nullptr;
        check(weft_comm_shrink(old_->native, &survivors_, &pending));
        return pending;
    }

    weft_request *resume(weft_status &) override {
        new_->wrap(survivors_);
        return nullptr;
    }

private:
    Ref<Comm> old_, new_;
    weft_comm *survivors_ = nullptr;
};

void Comm_ishrink(MPI_Comm comm, Out<MPI_Comm> result, Out<MPI_Request> request) {
    auto shrinking = std::make_unique<Shrinking>(Comm::of(comm));
    const Ref<Comm> survivors = shrinking->result();
    *request = Request::start(comm, std::move(shrinking));
    *result = hand_out(survivors);
}

int imports_recovery(dl_phdr_info *object, size_t, void *) {
    if (std::strstr(object->dlpi_name, "/libmpi") || std::strstr(object->dlpi_name, "/libweft")) {
        return 0;
    }
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &ElfW(Phdr)::p_type);
    if (dynamic == segments.end()) { return 0; }
    ElfW(Addr) strings = 0;
    size_t size = 0;
    for (auto *entry = reinterpret_cast<const ElfW(Dyn) *>(object->dlpi_addr + dynamic->p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) { strings = entry->d_un.d_ptr; }
        if (entry->d_tag == DT_STRSZ) { size = entry->d_un.d_val; }
    }
    if (strings < object->dlpi_addr) { return 0; } // The kernel's own object, which nobody relocates.
    const std::string_view names(reinterpret_cast<const char *>(strings), size);
    const auto is_named = [&](const char *name) { return names.find(name) != names.npos; };
    return std::ranges::any_of(std::array{"MPIX_Comm_revoke", "MPIX_Comm_agree", "MPIX_Comm_shrink",
                                          "MPIX_Comm_fail", "MPIX_Comm_ack", "MPIX_Comm_get_failed",
                                          "mpix_comm_"},
                               is_named);
}

} // namespace

bool program_recovers() {
    static const bool recovers = dl_iterate_phdr(imports_recovery, nullptr) != 0;
    return recovers;
}

} // namespace weft::mpi

#include "extensions/recovery.inc"
