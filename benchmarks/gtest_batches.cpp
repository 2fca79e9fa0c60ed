// CASES small tests, in a program that takes START_MS to start, as one that opens a GPU does.
#include <gtest/gtest.h>
#include <unistd.h>

struct Small : testing::TestWithParam<int> {};
TEST_P(Small, Squares) { EXPECT_GE(GetParam() * GetParam(), GetParam()); }
INSTANTIATE_TEST_SUITE_P(Sizes, Small, testing::Range(0, CASES));

int main(int argc, char** argv) {
  usleep(1000 * START_MS);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
