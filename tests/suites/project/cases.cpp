// STARTS names a file that gets each start's filter, and START_MS makes starting slow.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

TEST(Math, Adds) { std::printf("no line end"); }
TEST(Math, Fails) { EXPECT_EQ(2 + 2, 5); }
TEST(Math, Skips) { GTEST_SKIP() << "no fp64 here"; }
TEST(Math, Crashes) { std::abort(); }
TEST(Math, DISABLED_Off) { FAIL(); }
TEST(Math, SaysWrong) { std::puts("WRONG"); }
TEST(Math, FailsAtExit) { std::atexit([] { _exit(3); }); }
TEST(Math, Hangs) { sleep(std::getenv("HANG") ? 600 : 0); }

static bool dirty;
TEST(State, Dirties) { dirty = true; }
TEST(State, WantsClean) { EXPECT_FALSE(dirty); }

struct Shape { const void* where; };
struct Raw : testing::TestWithParam<Shape> {};
TEST_P(Raw, Runs) {}
INSTANTIATE_TEST_SUITE_P(Shapes, Raw, testing::Values(Shape{&dirty}));

template <class T> struct Typed : testing::Test {};
TYPED_TEST_SUITE(Typed, testing::Types<std::vector<int>>);
TYPED_TEST(Typed, Runs) {}

struct Many : testing::TestWithParam<int> {};
TEST_P(Many, Runs) {}
INSTANTIATE_TEST_SUITE_P(Sizes, Many, testing::Range(0, 30));

int main(int argc, char** argv) {
  if (std::getenv("STARTS")) std::puts("Opening the device.\n  name: none");
  testing::InitGoogleTest(&argc, argv);
  if (const char* starts = std::getenv("STARTS"); starts && !testing::GTEST_FLAG(list_tests)) {
    FILE* log = std::fopen(starts, "a");
    std::fprintf(log, "%s\n", testing::GTEST_FLAG(filter).c_str());
    std::fclose(log);
  }
  if (const char* ms = std::getenv("START_MS")) usleep(1000 * std::atoi(ms));
  return RUN_ALL_TESTS();
}
