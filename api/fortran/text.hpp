// Fortran's strings, which are padded with blanks, as C's. These are temporaries, as in arguments.hpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/fortran/arguments.hpp"

namespace weft::fortran {

class Text {
 public:
  [[gnu::noinline]] Text(const char* characters, Length length, bool keep_leading_blanks = false) {
    std::string_view text(characters, length);
    text = text.substr(0, text.find_last_not_of(' ') + 1);
    text_ = keep_leading_blanks || text.empty() ? text : text.substr(text.find_first_not_of(' '));
  }
  operator char*() { return text_.data(); }

 private:
  std::string text_;
};

// The variable stays as it is unless the call writes a string, of at most `longest` characters.
class TextResult {
 public:
  [[gnu::noinline]] TextResult(char* characters, Length length, int longest)
      : characters_(characters), length_(length), text_(std::clamp(longest, 0, 1 << 16) + 1, unwritten) {}
  [[gnu::noinline]] ~TextResult() {
    const std::size_t end = text_.find('\0');
    if (end == std::string::npos) return;
    text_.resize(end);
    text_.resize(length_, ' ');
    text_.copy(characters_, length_);
  }
  operator char*() { return text_.data(); }

 private:
  static constexpr char unwritten = '?';

  char* characters_;
  Length length_;
  std::string text_;
};

// The room for a string, and then its length. Only C counts the terminator.
class TextRoom {
 public:
  explicit TextRoom(MPI_Fint* length)
      : length_(length), given_(*length > 0 ? std::min(*length, 1 << 16) + 1 : *length) {}
  ~TextRoom() {
    if (room_ != given_) *length_ = room_ - 1;
  }
  operator int*() { return &room_; }

 private:
  MPI_Fint* length_;
  int given_;
  int room_ = given_;
};

// An array of strings, which ends after `count` or else with a blank one. It is read only if `used`.
class Texts {
 public:
  static constexpr int until_blank = -1;

  [[gnu::noinline]] Texts(const char* characters, Length length, bool used, int count = until_blank,
                          int stride = 1) {
    if (!used || is(Sentinel::argv_null, characters)) return;
    for (int index = 0; index != count; ++index) {
      Text text(characters + std::size_t{length} * stride * index, length);
      if (count == until_blank && *text == '\0') break;
      texts_.push_back(std::move(text));
    }
    pointers_.assign(texts_.begin(), texts_.end());
    pointers_.push_back(nullptr);
  }
  operator char**() { return pointers_.empty() ? MPI_ARGV_NULL : pointers_.data(); }

 private:
  std::vector<Text> texts_;
  std::vector<char*> pointers_;
};

// The arguments of `count` commands, one in each row.
class TextLists {
 public:
  [[gnu::noinline]] TextLists(const char* characters, Length length, bool used, int count) {
    if (!used || is(Sentinel::argvs_null, characters)) return;
    for (int row = 0; row < count; ++row)
      rows_.emplace_back(characters + std::size_t{length} * row, length, true, Texts::until_blank, count);
    pointers_.assign(rows_.begin(), rows_.end());
  }
  operator char***() { return pointers_.empty() ? MPI_ARGVS_NULL : pointers_.data(); }

 private:
  std::vector<Texts> rows_;
  std::vector<char**> pointers_;
};

}  // namespace weft::fortran
