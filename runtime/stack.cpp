#include "runtime/stack.hpp"

#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <span>

#include "runtime/job/words.hpp"
#include "runtime/text.hpp"

namespace weft {
namespace {

// Weft itself, its Fortran bindings and the layers that give it other libraries' interfaces.
bool is_in_weft(const Frame& frame) {
  const std::string_view path = frame.file;
  return is_among(path.substr(path.rfind('/') + 1),
                  "libmpi.so* libmpi_abi* libmpi_mpifh* libmpi_usempi* libmpi_cxx* libmpifort* libmpicxx* "
                  "libmpich* liboshmem* libweft*");
}

}  // namespace

Frame locate_frame(const void* address) {
  Frame frame{"?", reinterpret_cast<std::uintptr_t>(address)};
  // Unlike dladdr, this does not wait for a thread that is inside a library's constructor.
  const auto search = [](dl_phdr_info* object, std::size_t /*size*/, void* wanted) {
    Frame& found = *static_cast<Frame*>(wanted);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || found.offset - object->dlpi_addr - segment.p_vaddr >= segment.p_memsz)
        continue;
      found = {object->dlpi_name, found.offset - object->dlpi_addr};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(search, &frame);
  return frame;
}

Stack Stack::of_this_thread(int most_frames) {
  Stack stack;
  stack.returns_.resize(most_frames);
  stack.returns_.resize(backtrace(stack.returns_.data(), most_frames));
  return stack;
}

std::string Stack::program_frames(int most) const {
  char program[PATH_MAX] = {};
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = '?';
  std::string lines;
  std::vector<Frame> frames;
  frames.reserve(returns_.size());
  // A return address may already lie in the next line.
  for (const void* address : returns_) frames.push_back(locate_frame(static_cast<const char*>(address) - 1));
  // A sanitizer's wrapper of backtrace comes before Weft's own frames.
  auto frame = std::find_if(frames.begin(), frames.end(), is_in_weft);
  for (frame = std::find_if_not(frame, frames.end(), is_in_weft); frame != frames.end() && most-- > 0;
       ++frame)
    lines += format("%jx %s\n", uintmax_t{frame->offset}, *frame->file != 0 ? frame->file : program);
  return lines;
}

}  // namespace weft
