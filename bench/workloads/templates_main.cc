// The standard library's templates at work on a log: regular expressions, maps, variants and sorting.
// Usage: PROGRAM ROUNDS
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

namespace {

using Field = std::variant<long, std::string>;
using Row = std::map<std::string, Field, std::less<>>;

std::vector<std::string> make_lines(unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<std::string> lines(3000);
  for (std::string& line : lines) {
    line = "user=u" + std::to_string(random() % 300);
    line += " bytes=" + std::to_string(random() % 9000);
    line += " path=/items/" + std::to_string(random() % 40);
  }
  return lines;
}

Row parse(const std::string& line, const std::regex& pair) {
  Row row;
  for (std::sregex_iterator match(line.begin(), line.end(), pair), end; match != end; ++match)
    row.emplace((*match)[1], (*match)[2].matched ? Field(std::stol((*match)[2])) : Field((*match)[3]));
  return row;
}

}  // namespace

int main(int argc, char** argv) try {
  for (int round = argc == 2 ? std::stoi(argv[1]) : 0; round > 0; --round) {
    const std::regex pair(R"((\w+)=(?:(\d+)|(\S+)))");
    std::vector<Row> rows;
    for (const std::string& line : make_lines(round)) rows.push_back(parse(line, pair));
    std::ranges::sort(rows);
    std::unordered_map<std::string, long> bytes;
    for (const Row& row : rows)
      bytes[std::get<std::string>(row.at("user"))] += std::get<long>(row.at("bytes"));
    const auto busiest = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
    std::cout << busiest->second << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
