// Loads one plugin file, or says truly why not.
#pragma once

#include <weft/plugin/coll.h>
#include <weft/plugin/modex.h>
#include <weft/plugin/transport.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>

struct lt__handle; // NOLINT: libltdl's name

namespace weft {

/// Copies a struct that begins with its size. Members that its writer did not know stay zero.
template <class Sized> Sized read_sized(const void *from) {
    Sized copy{};
    std::memcpy(&copy, from, std::min(sizeof copy, *static_cast<const size_t *>(from)));
    return copy;
}

/// "transport", "modex" or "coll".
const char *kind_name(weft_kind kind);

class Library {
public:
    /// Throws an Error whose text is the reason, without the path. The descriptor is complete and has
    /// its required functions; whether it matches the file's name is for the caller to check.
    explicit Library(const std::string &path);

    [[nodiscard]] const weft_plugin &descriptor() const { return descriptor_; }

    [[nodiscard]] std::span<const weft_parameter> parameters() const {
        return {descriptor_.parameters, descriptor_.parameter_count};
    }

    template <class Ops> [[nodiscard]] Ops ops() const { return read_sized<Ops>(descriptor_.ops); }

private:
    struct Unload {
        void operator()(lt__handle *handle) const;
    };

    void check_descriptor() const;

    std::unique_ptr<lt__handle, Unload> handle_;
    weft_plugin descriptor_{};
};

} // namespace weft
