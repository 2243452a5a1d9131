#include "notify/web_push.hpp"

#include <gtest/gtest.h>

#include "base/digest.hpp"
#include "base/error.hpp"

namespace roost::notify {
namespace {

TEST(WebPush, GivesTheMessageOfRfc8291AppendixA) {
  const Recipient browser{
      from_base64url("BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"),
      from_base64url("BTBZMqHH6r4Tts7J_aSIgg")};
  const KeyPair sender(from_base64url("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"));
  EXPECT_EQ(to_base64url(encrypt_push("When I grow up, I want to be a watermelon", browser, sender,
                                      from_base64url("DGv6ra1nlYgDCS1FRnbzlw"))),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6"
            "PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN");
}

TEST(WebPush, RefusesAKeyThatIsNotOnTheCurve) {
  const KeyPair sender(std::string(32, 'k'));
  EXPECT_THROW(sender.agree_with('\4' + std::string(64, '\1')), Error);
  EXPECT_THROW(sender.agree_with(std::string(1, '\0')), Error);
}

}  // namespace
}  // namespace roost::notify
