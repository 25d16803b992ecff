/* pmix-client collect|direct|abort|vanish|fail: a rank that knows PMIx and nothing of Weft. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pmix_proc_t self;

/* PMIx itself leaks. */
const char* __asan_default_options(void) { return "detect_leaks=0"; }

static void require(pmix_status_t status, const char* what) {
  if (status == PMIX_SUCCESS) return;
  fprintf(stderr, "%s: %s\n", what, PMIx_Error_string(status));
  exit(9);
}

static unsigned get(pmix_rank_t rank, const char* key) {
  pmix_proc_t process = self;
  pmix_value_t* value = NULL;
  process.rank = rank;
  require(PMIx_Get(&process, key, NULL, 0, &value), key);
  const unsigned number = value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
  PMIX_VALUE_RELEASE(value);
  return number;
}

int main(int argc, char** argv) {
  const char* mode = argv[argc - 1];
  require(PMIx_Init(&self, NULL, 0), "init");
  if (strcmp(mode, "abort") == 0 && self.rank == 1) PMIx_Abort(5, "giving up", NULL, 0);
  if (strcmp(mode, "vanish") == 0 && self.rank == 1) _Exit(0);
  if (strcmp(mode, "fail") == 0 && self.rank == 1) _Exit(3);

  pmix_value_t square = {.type = PMIX_UINT32, .data.uint32 = self.rank * self.rank};
  require(PMIx_Put(PMIX_GLOBAL, "square", &square), "put");
  require(PMIx_Commit(), "commit");
  const bool collect = strcmp(mode, "collect") == 0;
  const pmix_info_t info = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = collect}};
  require(PMIx_Fence(NULL, 0, &info, 1), "fence");

  const unsigned size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
  unsigned total = 0;
  for (unsigned rank = 0; rank < size; ++rank) total += get(rank, "square");
  printf("%u/%u local %u/%u squares %u\n", self.rank, size, get(self.rank, PMIX_LOCAL_RANK),
         get(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE), total);
  require(PMIx_Fence(NULL, 0, NULL, 0), "fence");
  require(PMIx_Finalize(NULL, 0), "finalize");
  return 0;
}
