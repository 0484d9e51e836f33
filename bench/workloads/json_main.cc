// Builds, prints, parses, patches and converts a document of orders with nlohmann/json. Takes a number of
// rounds.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <string>

namespace {

using nlohmann::json;

constexpr int kOrders = 1500;

json make_order(int id, std::minstd_rand& random) {
  json order = {
      {"id", id},
      {"paid", random() % 3 != 0},
      {"customer", {{"name", "Zoë \"" + std::to_string(random() % 200) + "\""}, {"phone", nullptr}}}};
  for (auto lines = 1 + random() % 5; lines > 0; --lines) {
    order["lines"].push_back({{"item", "part-" + std::to_string(random() % 90)},
                              {"count", 1 + random() % 9},
                              {"price", static_cast<double>(random() % 10000) / 100}});
  }
  return order;
}

std::map<std::string, double> revenue_by_item(const json& orders) {
  std::map<std::string, double> revenue;
  for (const json& order : orders) {
    if (!order.at("paid").get<bool>()) continue;
    for (const json& line : order.at("lines")) {
      revenue[line.at("item").get<std::string>()] +=
          line.at("price").get<double>() * line.at("count").get<int>();
    }
  }
  return revenue;
}

void run_round(int round) {
  std::minstd_rand random(round);
  json orders;
  for (int id = 0; id < kOrders; ++id) orders.push_back(make_order(id, random));

  const std::string text = orders.dump(2);
  json changed = json::parse(text);
  for (int id = 0; id < kOrders; id += 7) {
    changed[json::json_pointer("/" + std::to_string(id) + "/customer/phone")] = std::to_string(random());
  }
  const json patch = json::diff(orders, changed);
  const bool patch_holds = orders.patch(patch) == json::from_cbor(json::to_cbor(changed));
  std::printf("%zu %zu %d %zu\n", text.size(), patch.size(), patch_holds,
              json(revenue_by_item(changed)).dump().size());
}

}  // namespace

int main(int argc, char** argv) try {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 1;
  for (int round = 1; round <= rounds; ++round) run_round(round);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
