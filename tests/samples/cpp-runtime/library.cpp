// A wheel's library, which uses parts of libstdc++ that are newer than its tag. Each check gives true if it holds.
#include <charconv>
#include <condition_variable>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <future>
#include <iomanip>
#include <iostream>
#include <memory_resource>
#include <random>
#include <regex>
#include <sstream>
#include <thread>
#if __has_include(<format>)
#include <format>
#endif

#include "shared.h"

extern "C" double sum_in_fortran(int count);

CHECK(streams) {
    std::stringstream text;
    text << std::setw(6) << 1.5 << ' ' << 42;
    double real;
    int whole;
    text >> real >> whole;
    std::wostringstream wide;
    wide << 7;
    return (std::cout << text.str() << std::endl) && real == 1.5 && whole == 42 && wide.str() == L"7";
}

CHECK(locales) {
    std::ostringstream text;
    text.imbue(with_comma());
    text << 1.5;
    return text.str() == "1,5" && std::regex_match("ab12", std::regex("[a-z]+\\d+"));
}

CHECK(filesystem) {
    int files = 0;
    for (const auto &entry : std::filesystem::directory_iterator("."))
        files += entry.is_regular_file();
    try {
        return !std::filesystem::file_size("missing");
    } catch (const std::system_error &error) {
        return files > 0 && error.code() == std::errc::no_such_file_or_directory &&
               error.code().category() == std::generic_category();
    }
}

CHECK(numbers_as_text) {
    char text[32] = {};
    std::to_chars(text, text + 31, 0.1);
    double value = 0;
    std::from_chars(text, text + 3, value);
#ifdef __cpp_lib_format
    if (std::format("{:.2f}", 2.5) != "2.50")
        return false;
#endif
    return !std::strcmp(text, "0.1") && value == 0.1;
}

CHECK(threads) {
    std::mutex mutex;
    std::condition_variable changed;
    bool done = false;
    std::jthread worker([&] {
        std::lock_guard lock(mutex);
        done = true;
        changed.notify_one();
    });
    {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return done; });
    }
    std::once_flag once;
    std::call_once(once, [] {});
    try {
        std::async(std::launch::async, [] { throw std::out_of_range("far"); }).get();
    } catch (const std::out_of_range &) {
        return true;
    }
    return false;
}

CHECK(memory_and_failures) {
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::vector<int> numbers({1, 2, 3}, &arena);
    std::random_device()();
    auto text = std::make_shared<std::string>("abc");
    text->replace(0, 1, *text);
    try {
        std::ifstream file;
        file.exceptions(file.failbit);
        file.open("missing");
    } catch (const std::ios_base::failure &) {
        return *text == "abcbc" && numbers.size() == 3;
    }
    return false;
}

CHECK(openmp) {
    int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
    threads++;
    return threads == 3;
}

CHECK(fortran) { return sum_in_fortran(10) == 55; }

// For neighbour.cpp.
extern "C" {
void fail_on_a_file() { (void)std::filesystem::file_size("missing"); }
void print_to(std::ostream &stream) { stream << 1.5 << std::endl; }
void print() { std::cout << 12; }
bool has_exception() { return bool(std::current_exception()); }

std::string in_global_locale() {
    std::ostringstream text;
    text << 1.5;
    return text.str();
}

bool catches(void (*thrower)()) {
    try {
        thrower();
    } catch (const std::invalid_argument &) {
        return std::uncaught_exceptions() == 0;
    }
    return false;
}
}
