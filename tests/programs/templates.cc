// templates [ROUNDS]: standard containers and algorithms, inlined many levels deep.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>
#ifndef NO_REGEX // which takes most of the time to compile
#include <regex>
#endif

namespace demo
{

volatile long sink;

__attribute__((noinline)) void overloaded(int count)
{
    for (int i = 0; i < count; i++)
        sink = sink + 1;
}

__attribute__((noinline)) void overloaded(double count)
{
    for (int i = 0; i < static_cast<int>(count); i++)
        sink = sink + 2;
}

template <typename Type> __attribute__((noinline)) void long_name(int count)
{
    for (int i = 0; i < count; i++)
        sink = sink + static_cast<long>(sizeof(Type));
}

long round(std::mt19937 &random)
{
    std::vector<std::string> words(20000);
    std::generate(words.begin(), words.end(), [&] { return std::to_string(random() % 9000); });
    std::sort(words.begin(), words.end());
    std::map<std::string, std::vector<int>> ordered;
    std::unordered_map<std::string, long> counts;
#ifndef NO_REGEX
    static const std::regex pattern("([1-4]+)(5|6)*7?");
#endif
    for (const auto &word : words) {
        ordered[word].push_back(static_cast<int>(word.size()));
#ifdef NO_REGEX
        counts[word]++;
#else
        counts[word] += std::regex_match(word, pattern);
#endif
    }
    return std::accumulate(counts.begin(), counts.end(), 0L,
                           [](long sum, const auto &entry) { return sum + entry.second; });
}

} // namespace demo

int main(int count, char **words)
{
    using Table = std::map<std::string, std::vector<std::string>>;
    std::mt19937 random(static_cast<unsigned>(count));
    for (long left = count > 1 ? std::strtol(words[1], nullptr, 10) : 30; left--;) {
        demo::sink = demo::round(random);
        demo::overloaded(2000000);
        demo::overloaded(2000000.0);
        demo::long_name<std::tuple<Table, Table>>(2000000);
    }
}
