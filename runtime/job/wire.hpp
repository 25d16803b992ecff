// The encoding of what ranks, daemons and the launcher tell each other. A message is a struct that lists its
// members with WEFT_FIELDS; members are numbers, strings, arrays, vectors and other such structs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "runtime/bytes.hpp"
#include "runtime/peer_table.hpp"

#define WEFT_FIELDS(...)                          \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }

namespace weft::wire {

template <class T>
inline constexpr bool is_plain = std::is_scalar_v<T> || std::is_same_v<T, PeerName>;

template <class T>
void append(std::string& out, const T& value) {
  if constexpr (is_plain<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](const auto&... members) { (append(out, members), ...); }, value.fields());
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    for (const auto& element : value) append(out, element);
  } else {
    append(out, static_cast<std::uint32_t>(value.size()));
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      out += value;
    } else {
      for (const auto& element : value) append(out, element);
    }
  }
}

// Removes a value from the front of `in`, or throws. A string_view is left pointing into `in`.
template <class T>
void extract(ConstBytes& in, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = take<std::uint8_t>(in) != 0;
  } else if constexpr (is_plain<T>) {
    value = take<T>(in);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... members) { (extract(in, members), ...); }, value.fields());
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    for (auto& element : value) extract(in, element);
  } else {
    const std::size_t count = take<std::uint32_t>(in);
    if (count > in.size()) fail(Errc::protocol, "a message is too short for its %zu elements", count);
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = T(reinterpret_cast<const char*>(in.data()), count);
      in = in.subspan(count);
    } else {
      for (std::size_t i = 0; i < count; ++i) extract(in, value.emplace_back());
    }
  }
}

template <class... T>
std::string encode(const T&... values) {
  std::string out;
  (append(out, values), ...);
  return out;
}

template <class T>
T read(ConstBytes& in) {
  T value{};
  extract(in, value);
  return value;
}

inline ConstBytes bytes_in(std::string_view text) { return std::as_bytes(std::span(text)); }

template <class T>
T decode(std::string_view text) {
  ConstBytes bytes = bytes_in(text);
  return read<T>(bytes);
}

inline std::string_view text_in(ConstBytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace weft::wire
