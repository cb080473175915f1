// Lets a plugin's devices find an object that they share. A static std::weak_ptr would be destroyed at
// exit, when a program may still call Weft.
#pragma once

#include <memory>

namespace weft::kit {

/// A base for a class whose objects all come from std::make_shared.
template <class T> class Latest : public std::enable_shared_from_this<T> {
public:
    Latest &operator=(const Latest &) = delete;

    /// The one that was made last, or null if that is gone.
    static std::shared_ptr<T> find() {
        return latest_ != nullptr ? latest_->shared_from_this() : nullptr;
    }

private:
    Latest(const Latest &) = delete;
    friend T;

    Latest() { latest_ = this; }
    ~Latest() {
        if (latest_ == this) { latest_ = nullptr; }
    }

    static inline Latest *latest_ = nullptr;
};

} // namespace weft::kit
