#include "dims.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

namespace weft::mpi {
namespace {

struct FactorSearch {
    std::vector<int> divisors; // Rising.
    std::vector<int> chosen, best;
    int best_spread = INT_MAX;

    /// Splits `rest` into `left` more factors, none above `limit`.
    void extend(int rest, int left, int limit) {
        if (rest == 1) { return finish(left); }
        for (const int factor : divisors) {
            if (factor > limit || left == 0) { return; }
            if (rest % factor != 0 || std::pow(factor, left) < rest - 0.5) { continue; }
            chosen.push_back(factor);
            // The last factor is at most the mean of those to come, which falls as `factor` rises.
            const double last = left > 1 ? std::pow(rest / factor, 1.0 / (left - 1)) : factor;
            const bool promising = chosen.front() - last < best_spread + 0.5;
            if (promising) { extend(rest / factor, left - 1, factor); }
            chosen.pop_back();
            if (!promising) { return; }
        }
    }

    void finish(int ones) {
        std::vector<int> factors = chosen;
        factors.resize(chosen.size() + ones, 1);
        const int spread = factors.empty() ? 0 : factors.front() - factors.back();
        if (spread < best_spread ||
            (spread == best_spread && std::lexicographical_compare(best.rbegin(), best.rend(),
                                                                   factors.rbegin(), factors.rend()))) {
            best_spread = spread;
            best = std::move(factors);
        }
    }
};

} // namespace

std::vector<int> balanced_factors(int product, int count) {
    FactorSearch search;
    for (int low = 1; low <= product / low; ++low) {
        if (product % low != 0) { continue; }
        if (low > 1) { search.divisors.push_back(low); }
        if (low != product / low) { search.divisors.push_back(product / low); }
    }
    std::sort(search.divisors.begin(), search.divisors.end());
    search.extend(product, count, product);
    return search.best;
}

} // namespace weft::mpi
