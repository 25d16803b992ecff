// PMIx's structures, for its clients and its server, in the forms that all of 3.2 to 6 have.
#pragma once

#include <pmix.h>

#include <string>
#include <vector>

namespace weft {

class PmixInfoList {
 public:
  PmixInfoList() = default;
  PmixInfoList(const PmixInfoList&) = delete;
  ~PmixInfoList() {
    for (pmix_info_t& info : infos_) PMIX_INFO_DESTRUCT(&info);
  }

  void add(const char* key, const void* value, pmix_data_type_t type) {
    pmix_info_t* info = &infos_.emplace_back();
#if PMIX_NUMERIC_VERSION < 0x00040200
    PMIX_INFO_LOAD(info, key, value, type);
#else
    PMIx_Info_load(info, key, value, type);
#endif
  }
  void add(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
  void add(const char* key, std::uint32_t number) { add(key, &number, PMIX_UINT32); }
  void add(const char* key, PmixInfoList& list) {
    const pmix_data_array_t array{PMIX_INFO, list.size(), list.data()};
    add(key, &array, PMIX_DATA_ARRAY);
  }
  void add_flag(const char* key) {
    const bool yes = true;
    add(key, &yes, PMIX_BOOL);
  }

  pmix_info_t* data() { return infos_.empty() ? nullptr : infos_.data(); }
  std::size_t size() const { return infos_.size(); }

 private:
  std::vector<pmix_info_t> infos_;
};

inline pmix_proc_t pmix_process(const std::string& name_space, pmix_rank_t rank) {
  pmix_proc_t process{.rank = rank};
  name_space.copy(process.nspace, PMIX_MAX_NSLEN);
  return process;
}

}  // namespace weft
