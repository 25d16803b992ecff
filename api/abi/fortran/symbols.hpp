// The data that a module or a common block of gfortran's is made of.
#pragma once

#include <cstddef>

#define VARIABLE(Type, declarator, ...)                                                \
  extern "C" {                                                                         \
  [[gnu::visibility("default"), gnu::section(".data")]] Type declarator = __VA_ARGS__; \
  }
#define BLOCK(name, bytes) VARIABLE(__attribute__((aligned(64))) char, name[bytes], {})

// What a polymorphic variable points to, to know its type.
struct TypeRecord {
  int hash;
  std::ptrdiff_t bytes;
  const TypeRecord* extends;
  const void* initial_value;
  void (*copy)(const void* from, void* to);
  void* finalize;
  void* deallocate;
};
