#include <exception>

struct OwnError : std::exception {
    const char *what() const noexcept override { return "own"; }
};
