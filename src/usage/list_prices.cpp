#include "usage/list_prices.hpp"

#include <algorithm>

namespace roost::usage {

// From the catalog in the npm package @earendil-works/pi-ai 1.10.0.
const std::map<std::string, Price, std::less<>>& list_prices() {
  static const std::map<std::string, Price, std::less<>> prices = {
      {"claude-fable-5", {10, 50, 1, 12.5}},
      {"claude-fable-5-1", {10, 50, 0.25, 12.5}},
      {"claude-fable-5-2", {8, 40, 0.2, 10}},
      {"claude-haiku-4-5", {1, 5, 0.1, 1.25}},
      {"claude-haiku-5-5", {0.1, 0.5, 0.01, 0.125}},
      {"claude-opus-4-5", {5, 25, 0.5, 6.25}},
      {"claude-opus-4-6", {5, 25, 0.5, 6.25}},
      {"claude-opus-4-7", {5, 25, 0.5, 6.25}},
      {"claude-opus-4-8", {5, 25, 0.5, 6.25}},
      {"claude-opus-5", {5, 25, 0.5, 6.25}},
      {"claude-opus-5-5", {4, 20, 0.2, 5}},
      {"claude-sonnet-4-6", {3, 15, 0.3, 3.75}},
      {"claude-sonnet-5", {2, 10, 0.2, 2.5}},
      {"claude-sonnet-5-5", {2, 10, 0.1, 2.5}},

      {"gpt-4.1", {2, 8, 0.5, {}}},
      {"gpt-4.1-mini", {0.4, 1.6, 0.1, {}}},
      {"gpt-4o", {2.5, 10, 1.25, {}}},
      {"gpt-4o-mini", {0.15, 0.6, 0.075, {}}},
      {"gpt-5", {1.25, 10, 0.125, {}}},
      {"gpt-5-mini", {0.25, 2, 0.025, {}}},
      {"gpt-5-nano", {0.05, 0.4, 0.005, {}}},
      {"gpt-5-pro", {15, 120, {}, {}}},
      {"gpt-5.1", {1.25, 10, 0.125, {}}},
      {"gpt-5.2", {1.75, 14, 0.175, {}}},
      {"gpt-5.2-pro", {21, 168, {}, {}}},
      {"gpt-5.3-codex", {1.75, 14, 0.175, {}}},
      {"gpt-5.4", {2.5, 15, 0.25, {}}},
      {"gpt-5.4-mini", {0.75, 4.5, 0.075, {}}},
      {"gpt-5.4-nano", {0.2, 1.25, 0.02, {}}},
      {"gpt-5.4-pro", {30, 180, {}, {}}},
      {"gpt-5.5", {5, 30, 0.5, {}}},
      {"gpt-5.5-pro", {30, 180, {}, {}}},
      {"gpt-5.6-luna", {0.2, 1.2, 0.02, 0.25}},
      {"gpt-5.6-sol", {4, 20, 0.4, 5}},
      {"gpt-5.6-terra", {2, 12, 0.2, 2.5}},
      {"gpt-6-astra", {10, 50, 1, 12.5}},
      {"gpt-6-luna", {0.1, 0.5, 0.01, 0.125}},
      {"gpt-6-sol", {2, 10, 0.2, 2.5}},
      {"gpt-6.1-sol", {2, 10, 0.1, 2.5}},
      {"gpt-6.1-terra", {1, 5, 0.05, 1.25}},
      {"gpt-6.2-astra", {8, 40, 0.4, 10}},
      {"gpt-6.2-sol", {2, 10, 0.1, 2.5}},
      {"gpt-6.3-astra", {8, 40, 0.4, 10}},
      {"o3", {2, 8, 0.5, {}}},
      {"o3-pro", {20, 80, {}, {}}},

      {"gemini-2.5-flash", {0.3, 2.5, 0.03, {}}},
      {"gemini-2.5-flash-lite", {0.1, 0.4, 0.01, {}}},
      {"gemini-3-flash-preview", {0.5, 3, 0.05, {}}},
      {"gemini-3.1-flash-lite", {0.25, 1.5, 0.025, {}}},
      {"gemini-3.1-pro-preview", {2, 12, 0.2, {}}},
      {"gemini-3.5-flash", {1.5, 9, 0.15, {}}},
      {"gemini-3.5-flash-lite", {0.3, 2.5, 0.03, {}}},
      {"gemini-3.6-flash", {0.75, 3.75, 0.075, {}}},
      {"gemini-3.7-flash", {0.75, 3.75, 0.075, {}}},
      {"gemini-3.8-flash", {0.75, 3.75, 0.075, {}}},
      {"gemini-4-argon", {4, 20, 0.2, {}}},
      {"gemini-4-carbon", {4, 20, 0.2, {}}},
      {"gemini-4-hydrogen", {1.5, 7.5, 0.075, {}}},
      {"gemini-4-neon", {3, 15, 0.15, {}}},
  };
  return prices;
}

std::string_view undated(std::string_view model) {
  constexpr std::string_view prefix = "models/";
  if (model.starts_with(prefix)) model.remove_prefix(prefix.size());

  const auto fits = [](char given, char wanted) {
    return wanted == '#' ? given >= '0' && given <= '9' : given == wanted;
  };
  for (const std::string_view date : {"-20######", "-20##-##-##"}) {
    if (model.size() <= date.size()) continue;
    const auto length = model.size() - date.size();
    if (std::ranges::equal(model.substr(length), date, fits)) return model.substr(0, length);
  }
  return model;
}

}  // namespace roost::usage
