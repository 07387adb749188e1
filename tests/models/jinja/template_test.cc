#include "models/jinja/template.h"

#include <nlohmann/json.hpp>

#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::jinja {
namespace {

constexpr std::size_t kBytes = 4 << 20;

auto refused(const std::string& text) {
  return test::fails_with(ErrorKind::bad_input, text);
}

/// The variable `given` has the source 1. Characters of that source come back between bars.
std::string render(const std::string& source, const std::string& given = "") {
  Budget budget(1'000'000, kBytes);
  Entries variables(budget);
  variables.emplace_back(make_text(budget, "given"), make_text(budget, given, {.source = 1}));
  const std::tm now = {.tm_hour = 7, .tm_mday = 3, .tm_mon = 1, .tm_year = 125, .tm_wday = 1};
  std::string text;
  std::uint32_t last = 0;
  for (const Char& character : Template(source).render(variables, now)) {
    if (std::exchange(last, character.origin.source) != character.origin.source) text += '|';
    text += to_utf8({&character, 1});
  }
  return last == 0 ? text : text + '|';
}

void expect_refusals(std::initializer_list<std::pair<std::string, const char*>> cases) {
  for (const auto& item : cases)
    EXPECT_THAT([&] { render(item.first); }, refused(item.second)) << item.first.substr(0, 200);
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

// scripts/make_chat_cases.py wrote the expected values.
TEST(Jinja, RendersOrFailsAsInTransformers) {
  const auto cases =
      nlohmann::json::parse(read_file(test::source_folder() / "tests/data/reference/chat.json"));
  ASSERT_GT(cases.at("jinja").size(), 50);
  for (const nlohmann::json& item : cases.at("jinja")) {
    const auto source = item[0].get<std::string>();
    if (item[1].is_null()) {
      EXPECT_THAT([&] { render(source); }, refused("line 1: ")) << source;
    } else {
      EXPECT_NO_THROW(EXPECT_EQ(render(source), item[1].get<std::string>())) << source;
    }
  }
}

TEST(Jinja, TellsTheTimeThatItIsGiven) {
  EXPECT_EQ(render("{{ strftime_now('%a %d %b %Y, %-d %B %H:%M%Z %%') }}"),
            "Mon 03 Feb 2025, 3 February 07:00 %");
}

TEST(Jinja, WhatIsNotImplementedIsRefusedByName) {
  expect_refusals({{"\n\n{{ 'a' | wordwrap }}", "line 3: the filter `wordwrap` is not supported"},
                   {"{{ 'a' is lower }}", "the test `lower`"},
                   {"{{ 'a'.zfill(2) }}", "the method `zfill` of a string"},
                   {"{{ lipsum() }}", "the function `lipsum`"},
                   {"\n{% include 'a' %}", "line 2: the tag `include`"},
                   {"{% for a in [] recursive %}{% endfor %}", "`recursive`"},
                   {"{% for a in [1] %}{{ loop.cycle(1) }}{% endfor %}", "`loop.cycle`"},
                   {"{% macro f() %}{{ varargs }}{% endmacro %}", "`varargs`"},
                   {"{{ 1 | int(base=2) }}", "the argument `base` of `int`"},
                   {"{{ range(2) }}", "printing a range"},
                   {"{{ '%5d' % 1 }}", "a format other than"},
                   {"{{ 2 ** 64 }}", "beyond 64 bits"},
                   {"{% set a = [1] | select %}{{ a | list }}{{ a | list }}", "a generator twice"}});
}

TEST(Jinja, StepsMemoryAndDepthAreLimited) {
  const auto growing = [](const std::string& start, const std::string& next, int times) {
    return "{% set n = namespace(v=" + start + ") %}{% for i in range(" + std::to_string(times) +
           ") %}{% set n.v = " + next + " %}{% endfor %}";
  };
  expect_refusals({{repeated("{% for a in range(999) %}", 3) + repeated("{% endfor %}", 3), "more steps"},
                   {growing("1", "[n.v, n.v]", 60) + "{{ n.v == n.v }}", "more steps"},
                   {"{{ 'a' * 50000 ~ 'b' in 'a' * 100000 }}", "more steps"},
                   {"{{ 'a' * 10 ** 12 }}", "more memory"},
                   {growing("'a'", "n.v ~ n.v", 60), "more memory"},
                   {growing("[]", "n.v + ['a' * 9999]", 999), "more memory"},
                   {growing("0", "namespace(a='a' * 9999)", 999), "more memory"},
                   {"{% macro f() %}{{ 'a' * 9999 }}{{ f() }}{% endmacro %}{{ f() }}", "more memory"},
                   {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nests deeper"},
                   {growing("[]", "[n.v]", 999), "a value nests deeper"},
                   {"{{ " + repeated("(", 9999) + "}}", "nests deeper"},
                   {"{{ " + repeated("not ", 9999) + "}}", "nests deeper"},
                   {"{{ 1" + repeated(" + 1", 9999) + " }}", "nests deeper"},
                   {repeated("{% if 1 %}", 9999), "nests deeper"},
                   {std::string(Template::kMostBytes + 1, 'a'), "longer than the limit"}});
}

TEST(Jinja, NothingOutlivesItsScope) {
  const std::string keep =
      "{% set n = namespace() %}{% for i in [1] %}{% macro f() %}{{ i }}{% endmacro %}"
      "{% set n.f = f %}{% set n.loop = loop %}{% set n.n = n %}{% endfor %}";
  expect_refusals(
      {{keep + "{{ n.f() }}", "after the block"}, {keep + "{{ n.loop.last }}", "after its loop"}});

  Budget budget(1000, kBytes);
  (void)Template(keep).render(Entries(budget), {});
  EXPECT_NO_THROW(budget.claim(0));
  EXPECT_THAT([&] { budget.claim(kBytes - 32); }, refused("more steps")) << "all the memory is back";
}

TEST(Jinja, CharactersKeepTheirOrigin) {
  EXPECT_EQ(render("<{{ ('a ' ~ given) | upper | trim }}>", "b c "), "<A |B C|>");
  EXPECT_EQ(render("{{ given.split(',') | reverse | join('+') }}", "a,b"), "|b|+|a|");
  EXPECT_EQ(render("{{ {'k': given} | tojson }}{{ [given] }}", "'\n"), R"({"k": "|'\n|"}[|"'\n"|])");
  EXPECT_EQ(render("{{ given.replace('&', '&amp;').replace('b', 'c') }}", "&b"), "|&amp;|c");
}

TEST(Jinja, AnErrorLeavesOutWhatTheTemplateWasGiven) {
  EXPECT_THAT([] { render("{{ raise_exception('Bad:\\x1b' ~ given ~ '!') }}", "secret"); },
              refused("it says \"Bad: ...!\""));
  EXPECT_THAT([] { render("{{ [1] | map(given) }}", "secret"); }, refused("the filter `...`"));
}

}  // namespace
}  // namespace tercet::jinja
