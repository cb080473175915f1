#include "job/hang_report.hpp"
namespace weft::run {
Words hang_report(const std::vector<Testimony> &ranks) {
    Words lines;
    for (const Testimony &rank : ranks) {
        lines.insert(lines.end(), rank.lines.begin(), rank.lines.end());
    }
    return lines;
}
} // namespace weft::run
