// Generates random JSON Schemas, each with one value that is valid under it and one that is not.
#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "chat/json.h"

namespace reprise::chat {

struct Example {
  Json schema;
  Json valid;
  Json invalid;
};

// What a template's format cannot express, and the generated values must therefore avoid.
struct FormatLimits {
  bool lacks_escapes = false;  // a string cannot hold an apostrophe or a backslash
  bool lacks_types = false;    // at every depth, only the schema tells a value's type
};

class RandomSchemas {
 public:
  RandomSchemas(unsigned seed, FormatLimits limits) : random_(seed), limits_(limits) {}

  // An object, or a union of objects, with the definitions that it refers to.
  Example arguments() {
    definitions_ = Json::object();
    Example root = below(4) == 0 ? tagged_union(2) : object(2);
    if (!definitions_.empty()) root.schema["$defs"] = definitions_;
    return root;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <typename Item>
  Item one_of(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

  static Example parsed(const char* schema, Json valid, Json invalid) {
    return {Json::parse(schema), std::move(valid), std::move(invalid)};
  }

  std::string text() {
    std::vector<std::string> words{" ",  "\n", "007", "true", "é", "😀",
                                   "\"", "{",  "]",   ", ",   ":", "/"};
    if (!limits_.lacks_escapes) words.insert(words.end(), {"'", "\\", "\t"});
    std::string text = "w";
    for (std::size_t count = below(4); count > 0; --count) text += one_of(words);
    return text;
  }

  // A number is appended so that no two keys are equal.
  std::string key() {
    const auto stem =
        one_of<std::string>({"a", "path", "z_z", "Send Mail", "é", "a/b", "$x", "k.v"});
    return stem + std::to_string(keys_++);
  }

  Example scalar() {
    const std::string word = text();
    switch (below(13)) {
      case 0:
        return parsed(R"({"type": "integer"})", static_cast<int>(below(2000)) - 1000, 1.5);
      case 1:
        return parsed(R"({"type": "integer", "minimum": 1, "maximum": 9})", 1 + below(9), 10);
      case 2:
        return parsed(R"({"type": "number", "minimum": 0, "exclusiveMinimum": true})",
                      one_of<double>({1e-7, 2.5, 1e21}), 0);
      case 3:
        return parsed(R"({"type": "integer", "multipleOf": 5, "not": {"const": 10}})", 15, 10);
      case 4:
        return parsed(R"({"type": "BOOLEAN"})", below(2) == 0, 2);
      case 5:
        return {{{"enum", {word, "other"}}}, word, "neither"};
      case 6:
        return parsed(R"({"type": "string", "minLength": 1, "maxLength": 13})", word,
                      "0123456789abcd");
      case 7:
        return parsed(R"({"type": "string", "pattern": "^[0-9]{5}$"})", "90210", "9021");
      case 8:  // llguidance has no look-ahead
        return parsed(R"({"type": "string", "pattern": "^(?!x).", "maxLength": 50
    })",
                      word, "x");
      case 9:
        return parsed(R"({"enum": [1, 2.5, true]})", one_of<Json>({1, 2.5, true}), 3);
      default:
        return parsed(R"({"type": "string", "not": {"const": "no"}})", word, "no");
    }
  }

  Example array(int depth) {
    const Example item = any(depth - 1);
    Example all{{{"type", "array"}, {"items", item.schema}},
                Json::array({item.valid}),
                Json::array({item.valid, item.invalid})};
    switch (below(4)) {
      case 0:
        all.schema["uniqueItems"] = true;
        all.invalid[1] = item.valid;
        break;
      case 1:
        all.schema.update({{"minItems", 2}, {"maxItems", 3}});
        all.invalid = all.valid;
        all.valid.push_back(item.valid);
        break;
      case 2:  // a tuple, as draft 7 has it
        all.schema.update({{"items", {item.schema, {{"const", 7}}}}, {"additionalItems", false}});
        all.valid.push_back(7);
        all.invalid = {item.valid, 7, 7};
        break;
      default:
        break;
    }
    return all;
  }

  Json shuffled(const Json& object) {
    std::vector<std::string> keys;
    for (const auto& member : object.items()) keys.push_back(member.key());
    for (std::size_t i = 1; i < keys.size(); ++i) std::swap(keys[i], keys[below(i + 1)]);
    Json other = Json::object();
    for (const std::string& name : keys) other[name] = object[name];
    return other;
  }

  // Its first key is required.
  Example object(int depth) {
    Example all{{{"type", "object"}}, Json::object(), {}};
    const std::string first = key();
    Json spoiled;
    for (std::size_t i = 0, count = 1 + below(4); i < count; ++i) {
      const std::string name = i == 0 ? first : key();
      const Example member = any(depth - 1);
      all.schema["properties"][name] = member.schema;
      const bool is_required = i == 0 || below(3) == 0;
      if (is_required) all.schema["required"].push_back(name);
      if (is_required || below(3) > 0) all.valid[name] = member.valid;
      if (i == 0) spoiled = member.invalid;
    }
    const std::size_t others = below(3);
    if (others == 0) all.schema["additionalProperties"] = false;
    if (others == 1) all.schema["additionalProperties"] = {{"type", "integer"}};
    if (others > 0 && below(2) == 0) all.valid[key()] = 12;

    all.invalid = all.valid = shuffled(all.valid);
    const std::size_t fault = below(3);
    if (fault == 0 && all.valid.size() > 1) {
      all.invalid.erase(first);
    } else if (fault == 1 && others < 2) {
      all.invalid[key()] = 0.5;
    } else {
      all.invalid[first] = spoiled;
    }
    return all;
  }

  Example tagged_union(int depth) {
    Example meant = object(depth);
    Example other = object(depth);
    for (const auto& [branch, tag] : {std::pair{&meant, "this"}, {&other, "that"}}) {
      branch->schema["properties"]["kind"] = {{"const", tag}};
      branch->schema["required"].push_back("kind");
    }
    meant.valid["kind"] = meant.invalid["kind"] = "this";
    const Json branches =
        below(2) == 0 ? Json{meant.schema, other.schema} : Json{other.schema, meant.schema};
    return {{{below(2) == 0 ? "oneOf" : "anyOf", branches}}, shuffled(meant.valid), meant.invalid};
  }

  Example referenced(Example inner) {
    const std::string number = std::to_string(keys_++);
    const std::size_t way = below(3);
    if (way == 0) inner.schema["$anchor"] = "n" + number;
    definitions_["a b" + number] = inner.schema;
    const Json reference{{"$ref", way == 0 ? "#n" + number : "#/$defs/a%20b" + number}};
    inner.schema = way == 1 ? Json{{"allOf", Json::array({reference})}} : reference;
    return inner;
  }

  Example any(int depth) {
    const std::size_t kind = depth > 0 ? below(7) : 0;
    Example example = kind < 3    ? scalar()
                      : kind == 3 ? array(depth)
                      : kind == 4 ? tagged_union(depth)
                                  : object(depth);
    if (below(6) == 0) example = referenced(std::move(example));
    if (below(6) == 0 && !limits_.lacks_types) {
      example.schema["nullable"] = true;
      if (below(2) == 0) example.valid = nullptr;
    }
    return example;
  }

  std::mt19937 random_;
  FormatLimits limits_;
  Json definitions_;
  int keys_ = 0;
};

}  // namespace reprise::chat
