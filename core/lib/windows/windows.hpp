// The windows of a process, and how they are made and freed.
#pragma once

#include <unordered_map>

#include "coll/collectives.hpp"
#include "windows/window.hpp"

namespace weft {

class Windows {
public:
    using Table = std::unordered_map<uint64_t, std::unique_ptr<Window>>;

    Collectives &collectives;
    Messenger &messenger;
    Engine &engine;

    // Where streams put a frame together.
    std::vector<char> frame_head;
    std::vector<weft_block> frame_blocks;

    explicit Windows(Collectives &below);
    Windows(const Windows &) = delete;
    Windows &operator=(const Windows &) = delete;

    enum class Flavor : uint8_t { created, allocated, dynamic };

    /// All members of `comm` call these. They throw an Error.
    Window &make(Comm &comm, Flavor flavor, void *base, uint64_t size, unsigned flags);
    void free(Window &window);

    [[nodiscard]] const Table &all() const { return all_; }
    [[nodiscard]] const Adapter *adapter_of(const Device &device) const;

    /// No access of this process is under way.
    [[nodiscard]] bool drained() const;
    void clear() {
        latest_ = nullptr;
        all_.clear();
    }

private:
    void set_up(Window &window, Comm &parent, Flavor flavor, unsigned flags);
    Window *find(const Channel &sender, const wire::Header &header);
    void erase(uint64_t id);

    Table all_;
    Window *latest_ = nullptr;                     ///< That of the last frame.
    std::optional<std::vector<Adapter>> adapters_; ///< From the first window on.
};

} // namespace weft
