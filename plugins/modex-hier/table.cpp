#include "table.hpp"

#include <cstring>

#include "frame.hpp"

namespace weft::hier {

Table::Table(std::string_view contributions, uint32_t ranks) : own_(ranks * sizeof(uint64_t), '\0') {
    for (const auto &[rank, pairs] : split_contributions(contributions, ranks)) {
        const uint64_t start = own_.size();
        std::memcpy(&own_[rank * sizeof start], &start, sizeof start);
        append(own_, pairs);
    }
}

Table::Table(const kit::Fd &file) {
    const off_t size = kit::check(lseek(file.get(), 0, SEEK_END),
                                  "the job's addresses did not arrive (see ulimit -n)");
    void *base = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    kit::check(base == MAP_FAILED ? -1 : 0, "cannot map the job's addresses");
    shared_ = {static_cast<std::byte *>(base), kit::Unmap{static_cast<size_t>(size)}};
}

kit::Fd Table::share() {
    try {
        kit::Fd file = kit::make_shared_file("weft-modex", own_.size());
        std::memcpy(kit::map_shared_file(file, own_.size()).get(), own_.data(), own_.size());
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW);
        *this = Table(file);
        own_.shrink_to_fit();
        return file;
    } catch (const std::runtime_error &) { return {}; }
}

std::string_view Table::bytes() const {
    return shared_ ? std::string_view(reinterpret_cast<const char *>(shared_.get()),
                                      shared_.get_deleter().size)
                   : own_;
}

std::optional<std::string_view> Table::find(uint32_t rank, std::string_view key) const {
    const auto start = Reader(bytes().substr(rank * sizeof(uint64_t))).raw<uint64_t>();
    std::optional<std::string_view> latest;
    for (Reader fields(start == 0 ? "" : Reader(bytes().substr(start)).text()); !fields.empty();) {
        const std::string_view name = fields.text(), value = fields.text();
        if (name == key) { latest = value; }
    }
    return latest;
}

} // namespace weft::hier
