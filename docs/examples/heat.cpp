// Heat spreads along a rod that is divided among the ranks. In each step, neighbours swap edge cells.
//
//     c++ -std=c++20 heat.cpp $(pkg-config --cflags --libs weft) -o heat && weftrun -n 4 ./heat
#include <array>
#include <cstdio>
#include <numeric>
#include <vector>
#include <weft/weft.hpp>

int main() try {
    const weft::Job job;
    const weft::Comm world = weft::world();
    const int left = (world.rank() + world.size() - 1) % world.size();
    const int right = (world.rank() + 1) % world.size();
    enum { leftwards, rightwards };

    // The rod is bent into a ring. The first and last cell are copies of the neighbours' edges.
    constexpr size_t cells = 10;
    std::vector<double> rod(cells + 2);
    if (world.rank() == 0) { rod[1] = 100; }

    for (int step = 0; step < 50; ++step) {
        const std::span all(rod);
        std::array edges{
            world.irecv(left, rightwards, all.first(1)),
            world.irecv(right, leftwards, all.last(1)),
            world.isend(left, leftwards, all.subspan(1, 1)),
            world.isend(right, rightwards, all.subspan(cells, 1)),
        };
        for (weft::Request &edge : edges) { edge.wait(); }

        const std::vector<double> old = rod;
        for (size_t i = 1; i <= cells; ++i) { rod[i] = (old[i - 1] + 2 * old[i] + old[i + 1]) / 4; }
    }

    std::array heat{std::accumulate(rod.begin() + 1, rod.end() - 1, 0.0)};
    world.allreduce(heat, WEFT_SUM);
    if (world.rank() == 0) {
        std::printf("%.2f of the heat's %.2f is still at the source\n", rod[1], heat[0]);
    }
} catch (const weft::Error &error) {
    std::fprintf(stderr, "heat: %s\n", error.what());
    return 1;
}
