// The compiled part of fmt, for a static library: distributions have only a shared one, and with its
// header-only mode every source would compile all this. Nothing here is inlined, so all that it uses is
// kept.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

[[gnu::used]] static void use_all(std::FILE *file, fmt::string_view text, fmt::format_args arguments) {
    fmt::vprint(text, arguments);
    fmt::vprint(file, fmt::vformat(text, arguments), arguments);
}
