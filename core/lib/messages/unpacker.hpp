// Stands between a receive and a packer of the program's, which the progress thread may not call. What
// arrives on that thread is kept until the program is back.
#pragma once

#include <vector>

#include "messages/request.hpp"
#include "progress/engine.hpp"

namespace weft {

class Unpacker {
public:
    /// Takes over the buffer of a receive that has not started.
    static void interpose(Request &receive, const Engine &engine) {
        auto unpacker = std::make_shared<Unpacker>(receive.buffer, engine);
        receive.buffer = {unpacker.get(), receive.buffer.size, &table};
        receive.more().unpacker = std::move(unpacker);
    }

    Unpacker(const Buffer &target, const Engine &engine) : target_(target), engine_(engine) {}

    void catch_up() {
        target_.write(kept_from_, kept_.data(), kept_.size());
        kept_.clear();
    }

private:
    static void unpack(void *context, uint64_t offset, const void *piece, size_t size) {
        Unpacker &self = *static_cast<Unpacker *>(context);
        if (!self.engine_.in_background) {
            self.catch_up();
            return self.target_.write(offset, piece, size);
        }
        if (self.kept_.empty()) { self.kept_from_ = offset; }
        const auto *bytes = static_cast<const std::byte *>(piece);
        self.kept_.insert(self.kept_.end(), bytes, bytes + size);
    }

    static constexpr weft_packer table{nullptr, unpack};

    Buffer target_;
    const Engine &engine_;
    uint64_t kept_from_ = 0;
    std::vector<std::byte> kept_;
};

} // namespace weft
