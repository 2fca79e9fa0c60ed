// STARTS names a file that gets each start's filter, and START_MS makes starting slow.
// NO_DEVICE says how the program gives up, and SILENT takes GoogleTest's printer away.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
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

struct NoDevice : testing::Environment {
  void SetUp() override { GTEST_SKIP() << "no device"; }
};

int main(int argc, char** argv) {
  if (std::getenv("STARTS")) std::puts("Opening the device.\n  name: none");
  testing::InitGoogleTest(&argc, argv);
  if (const char* starts = std::getenv("STARTS"); starts && !testing::GTEST_FLAG(list_tests)) {
    FILE* log = std::fopen(starts, "a");
    std::fprintf(log, "%s\n", testing::GTEST_FLAG(filter).c_str());
    std::fclose(log);
  }
  if (const char* ms = std::getenv("START_MS")) usleep(1000 * std::atoi(ms));
  if (const char* how = std::getenv("NO_DEVICE"); how && !testing::GTEST_FLAG(list_tests)) {
    if (std::string(how) == "return") return 0;
    testing::AddGlobalTestEnvironment(new NoDevice);
  }
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (std::getenv("SILENT")) delete listeners.Release(listeners.default_result_printer());
  return RUN_ALL_TESTS();
}
