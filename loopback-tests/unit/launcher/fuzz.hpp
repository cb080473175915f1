// A parser may refuse its input. Anything else that it does wrong stops the fuzzer.
#pragma once

#include "text.hpp"

/// Each fuzzer defines it.
void parse(std::string_view input);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try {
        parse({reinterpret_cast<const char *>(data), size});
    } catch (const weft::run::Refusal &refusal) {
        if (std::string_view(refusal.what()).find('\n') != std::string_view::npos) { abort(); }
    }
    return 0;
}
