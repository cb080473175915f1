#include "plugins/services.hpp"

#include <sodium/crypto_generichash.h>
#include <sodium/randombytes.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <utility>
#include <weft/kit/plugin.hpp>

#include "plugins/parameters.hpp"

namespace weft {
namespace {

WEFT_PRINTF(1, 0) std::string print_to_string(const char *format, va_list arguments) {
    std::array<char, 4096> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    return text.data();
}

void blake2b(std::span<uint8_t> digest, weft_bytes message, std::span<const uint8_t> key = {}) {
    crypto_generichash(digest.data(), digest.size(), static_cast<const uint8_t *>(message.data),
                       message.size, key.data(), key.size());
}

} // namespace

void print_line(std::string_view text) { std::fputs(fmt::format("weft: {}\n", text).c_str(), stderr); }

void fill_random(void *buffer, size_t size) { randombytes_buf(buffer, size); }

void keyed_hash(weft_bytes key, weft_bytes message, uint8_t digest[16]) {
    std::array<uint8_t, crypto_generichash_KEYBYTES> fitted{};
    blake2b(fitted, key);
    blake2b({digest, 16}, message, fitted);
}

uint64_t fingerprint(std::string_view text) {
    std::array<uint8_t, 16> digest{};
    blake2b(digest, {text.data(), text.size()});
    uint64_t number = 0;
    std::memcpy(&number, digest.data(), sizeof number);
    return number;
}

Services::Services(const Library &library, const Settings &settings, bool named)
    : weft_host{sizeof(weft_host), nullptr,   named ? 1U : 0U, on_explain, on_log,
                fill_random,       keyed_hash},
      name_(library.descriptor().name), log_level_(settings.log_level(name_)) {
    const std::string prefix = variable_prefix(kind_name(library.descriptor().kind), name_);
    for (const weft_parameter &parameter : library.parameters()) {
        settings_.push_back(settings.resolve(prefix, parameter));
    }
    const std::string priority = std::to_string(library.descriptor().priority);
    settings_.push_back(settings.resolve(
        prefix, kit::integer("PRIORITY", priority.c_str(), 0, 1000, "The highest is tried first")));

    for (const Setting &setting : settings_) {
        values_.push_back({setting.text.c_str(), setting.number});
    }
    values = values_.data();
}

std::string Services::take_reason() {
    return reason_.empty() ? "the plugin gave no reason" : std::exchange(reason_, {});
}

void Services::on_explain(const weft_host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    static_cast<const Services *>(host)->reason_ = print_to_string(format, arguments);
    va_end(arguments);
}

void Services::on_log(const weft_host *host, weft_log_level level, const char *format, ...) {
    const auto &self = *static_cast<const Services *>(host);
    if (static_cast<int>(level) > self.log_level_) { return; }
    va_list arguments;
    va_start(arguments, format);
    print_line(fmt::format("{}{}: {}", log_prefix, self.name_, print_to_string(format, arguments)));
    va_end(arguments);
}

} // namespace weft
