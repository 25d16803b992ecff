// limited_links MBIT_PER_S BYTES REPEATS [ROW...]: times long collectives on hosts whose links have that
// rate, and prints each median over the link's limit: the time for the bytes that the busiest host's link
// must carry one way.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum Kind { broadcast, reduce, allreduce, allgather, reduce_scatter, scan, alltoall, overlapped };

struct Row {
  const char* name;
  enum Kind kind;
  int integers;  // 64-bit ones, in place of doubles
};

static const struct Row rows[] = {
    {"broadcast", broadcast, 0},
    {"reduce", reduce, 0},
    {"allreduce", allreduce, 0},
    {"allgather", allgather, 0},
    {"reduce-scatter", reduce_scatter, 0},
    {"reduce-scatter-integers", reduce_scatter, 1},
    {"scan", scan, 0},
    {"scan-integers", scan, 1},
    {"alltoall", alltoall, 0},
    {"iallreduce-sleep-wait", overlapped, 0},
};

union Item {
  double real;
  int64_t integer;
};

static int rank, ranks, hosts, ranks_here;
static int block;  // items for each rank; the whole data has ranks * block
static union Item *in, *out;

// How many times the whole data this host's link must carry.
static double own_load(enum Kind kind) {
  const double elsewhere = 1 - (double)ranks_here / ranks;
  switch (kind) {
    case broadcast:
    case reduce: return 1;
    case allgather:
    case reduce_scatter: return elsewhere;
    case alltoall: return ranks_here * elsewhere;
    default: return 2.0 * (hosts - 1) / hosts;
  }
}

static void call(const struct Row* row, double limit_s) {
  MPI_Datatype type = row->integers ? MPI_INT64_T : MPI_DOUBLE;
  MPI_Comm world = MPI_COMM_WORLD;
  const int count = block * ranks;
  MPI_Request request = MPI_REQUEST_NULL;
  const struct timespec pause = {(time_t)limit_s, (long)((limit_s - (double)(time_t)limit_s) * 1e9)};
  switch (row->kind) {
    case broadcast: MPI_Bcast(rank == 0 ? in : out, count, type, 0, world); break;
    case reduce: MPI_Reduce(in, out, count, type, MPI_SUM, 0, world); break;
    case allreduce: MPI_Allreduce(in, out, count, type, MPI_SUM, world); break;
    case allgather: MPI_Allgather(in, block, type, out, block, type, world); break;
    case reduce_scatter: MPI_Reduce_scatter_block(in, out, block, type, MPI_SUM, world); break;
    case scan: MPI_Scan(in, out, count, type, MPI_SUM, world); break;
    case alltoall: MPI_Alltoall(in, block, type, out, block, type, world); break;
    case overlapped:
      MPI_Iallreduce(in, out, count, type, MPI_SUM, world, &request);
      nanosleep(&pause, NULL);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

// Item i of rank r is i + r. This gives -1 where the call leaves no result.
static int64_t expected(enum Kind kind, int64_t index) {
  const int64_t operands = kind == scan ? rank + 1 : ranks;
  switch (kind) {
    case broadcast: return rank == 0 ? -1 : index;
    case allgather: return index % block + index / block;
    case alltoall: return (int64_t)rank * block + index % block + index / block;
    case reduce:
      if (rank != 0) return -1;
      break;
    case reduce_scatter:
      if (index >= block) return -1;
      index += (int64_t)rank * block;
      break;
    default: break;
  }
  return operands * index + operands * (operands - 1) / 2;
}

static void check(const struct Row* row) {
  for (int index = 0; index < block * ranks; ++index) {
    const int64_t wanted = expected(row->kind, index);
    if (wanted < 0 || (row->integers ? out[index].integer : (int64_t)out[index].real) == wanted) continue;
    fprintf(stderr, "%s: item %d of rank %d is wrong\n", row->name, index, rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static int compare(const void* one, const void* other) {
  return (*(const double*)one > *(const double*)other) - (*(const double*)one < *(const double*)other);
}

static void measure(const struct Row* row, double bytes_per_s, int repeats) {
  double limit_s = own_load(row->kind) * sizeof *in * block * ranks / bytes_per_s;
  MPI_Allreduce(MPI_IN_PLACE, &limit_s, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  for (int index = 0; index < block * ranks; ++index) {
    in[index] = row->integers ? (union Item){.integer = index + rank} : (union Item){.real = index + rank};
    out[index].integer = 0;
  }
  // The first call makes the connections, and is left out.
  double* times = calloc(repeats + 1, sizeof *times);
  for (int repeat = 0; repeat <= repeats; ++repeat) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    call(row, limit_s);
    times[repeat] = MPI_Wtime() - start;
  }
  MPI_Allreduce(MPI_IN_PLACE, times, repeats + 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  check(row);
  qsort(times + 1, repeats, sizeof *times, compare);
  if (rank == 0) printf("%s %.3f\n", row->name, times[1 + repeats / 2] / limit_s);
  fflush(stdout);
  free(times);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int rank_here = 0;
  MPI_Comm_rank(host, &rank_here);
  MPI_Comm_size(host, &ranks_here);
  hosts = rank_here == 0;
  MPI_Allreduce(MPI_IN_PLACE, &hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

  // A frame of 1,514 bytes carries 1,448 of data.
  const double bytes_per_s = argc < 4 ? 0 : strtod(argv[1], NULL) * 1e6 / 8 * 1448 / 1514;
  block = argc < 4 ? 0 : (int)(strtol(argv[2], NULL, 10) / (long)sizeof *in / ranks);
  const int repeats = argc < 4 ? 0 : (int)strtol(argv[3], NULL, 10);
  if (bytes_per_s <= 0 || block <= 0 || repeats <= 0 || hosts < 2) {
    if (rank == 0)
      fputs("usage, on two hosts or more: limited_links MBIT_PER_S BYTES REPEATS [ROW...]\n", stderr);
    MPI_Finalize();
    return 2;
  }
  in = calloc((size_t)block * ranks, sizeof *in);
  out = calloc((size_t)block * ranks, sizeof *out);
  for (const struct Row* row = rows; row != rows + sizeof rows / sizeof *rows; ++row) {
    int wanted = argc == 4;
    for (int word = 4; word < argc; ++word) wanted |= strcmp(argv[word], row->name) == 0;
    if (wanted) measure(row, bytes_per_s, repeats);
  }
  free(in);
  free(out);
  MPI_Comm_free(&host);
  MPI_Finalize();
  return 0;
}
