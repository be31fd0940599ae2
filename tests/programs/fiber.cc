// Two of Boost's fibers, which switch so often that many samples fall in the switch itself.
#include <boost/context/fiber.hpp>

#define KEEP __attribute__((noinline))

using boost::context::fiber;

static volatile unsigned long sink;

extern "C" KEEP void hot()
{
    for (int i = 0; i < 60; i++)
        sink = sink + 1;
}

extern "C" KEEP void fiber_main(fiber &home)
{
    for (int turn = 0; turn < 5000000; turn++) {
        hot();
        if (turn % 2)
            home = std::move(home).resume();
        else
            home = std::move(home).resume_with([](fiber &&from) { return std::move(from); });
    }
}

int main()
{
    fiber other([](fiber &&home) {
        fiber_main(home);
        return std::move(home);
    });
    while (other)
        other = std::move(other).resume();
}
