// What must be known of a plugin's file before the dynamic linker gets it.
#pragma once

#include <string>

namespace weft {

struct SharedObject {
    bool binds_now = false; ///< Linked with -z now, as weft-plugin-api.pc has it.
};

/// Throws an Error unless the file is a whole ELF file. The dynamic linker maps a file by its headers,
/// and raises SIGBUS if it is shorter than they say.
SharedObject inspect_shared_object(const std::string &path);

} // namespace weft
