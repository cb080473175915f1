#include "messages/terms.hpp"

#include "base/codec.hpp"

namespace weft::wire {

std::string encode(const Terms &terms) {
    Writer out;
    out.number(terms.begin).number(terms.end).number(terms.token).number(terms.exposures.size());
    for (const Exposure &exposure : terms.exposures) {
        out.number(exposure.device).number(exposure.offset);
        out.text({reinterpret_cast<const char *>(exposure.key.bytes), exposure.key.length});
    }
    return out.take();
}

Terms decode_terms(std::string_view bytes) {
    Reader in(bytes);
    Terms terms;
    terms.begin = in.number();
    terms.end = in.number(INT64_MAX);
    if (terms.begin > terms.end) { throw Error(WEFT_ERR_PEER, "a range ends before it begins"); }
    terms.token = static_cast<uint32_t>(in.number(UINT32_MAX));
    terms.exposures.resize(in.number(max_exposures));
    for (Exposure &exposure : terms.exposures) {
        exposure.device = static_cast<uint32_t>(in.number(UINT32_MAX));
        exposure.offset = in.number(INT64_MAX);
        const std::string_view key = in.text(WEFT_MAX_KEY);
        exposure.key.length = static_cast<uint32_t>(key.size());
        key.copy(reinterpret_cast<char *>(exposure.key.bytes), key.size());
    }
    return terms;
}

} // namespace weft::wire
