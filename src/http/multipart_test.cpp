#include "http/multipart.hpp"

#include "base/testing.hpp"

namespace roost::http {
namespace {

constexpr std::string_view type = R"(multipart/form-data; boundary="xyz")";

class Trickle final : public ByteSource {
 public:
  Trickle(std::string_view bytes, std::size_t step) : source_(bytes), step_(step) {}

  Task<std::size_t> read(std::span<char> into) override {
    return source_.read(into.first(std::min(step_, into.size())));
  }

 private:
  StringSource source_;
  std::size_t step_;
};

Task<std::vector<std::string>> parts_of(std::string body, std::size_t step) {
  Trickle source(body, step);
  Multipart form(source, type);
  std::vector<std::string> found;
  while (const auto part = co_await form.next()) {
    const auto contents = co_await read_all(form, mebibytes(1));
    found.push_back(fmt::format("{}|{}|{}", part->name, part->filename.value_or("none"), contents));
  }
  co_return found;
}

TEST(Multipart, GivesTheSamePartsHoweverTheBytesArrive) {
  testing::run([]() -> Task<> {
    const std::string body =
        "a preamble\r\n--xyz\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a;b %22c%22\\\\d "
        "100%25\"\r\n\r\n"
        "almost\r\n--xy\r\n\r\n--xyz\r\nContent-Type: text/plain\r\ncontent-disposition: form-data; name=empty\r\n\r\n"
        "\r\n--xyz--\r\n";
    const std::vector<std::string> expected{"file|a;b \"c\"\\d 100%25|almost\r\n--xy\r\n", "empty|none|"};
    for (std::size_t step = 1; step <= body.size(); ++step) EXPECT_EQ(co_await parts_of(body, step), expected) << step;
  });
}

TEST(Multipart, AFormThatIsCutShortIsAnError) {
  testing::run([]() -> Task<> {
    const std::string body = "--xyz\r\nContent-Disposition: form-data; name=file\r\n\r\ncontents\r\n--xyz--";
    for (std::size_t size = 0; size < body.size(); ++size) {
      EXPECT_EQ((co_await testing::failure_of(parts_of(body.substr(0, size), 7))).kind(), ErrorKind::invalid) << size;
    }
  });
}

}  // namespace
}  // namespace roost::http
