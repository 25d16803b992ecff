/* Prints the bounds of random nested datatypes, for comparison between a library and Weft's layer for it. */
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int roll(int low, int high) { return low + (int)(random() % (high - low + 1)); }

static MPI_Datatype random_type(int depth) {
  const MPI_Datatype basic[] = {MPI_CHAR,   MPI_SHORT,      MPI_INT,
                                MPI_DOUBLE, MPI_DOUBLE_INT, MPI_C_FLOAT_COMPLEX};
  if (depth == 0) return basic[roll(0, 5)];
  MPI_Datatype parts[3], made;
  MPI_Aint bytes[3], lb, extent;
  int lengths[3], places[3];
  for (int i = 0; i < 3; ++i) {
    parts[i] = random_type(roll(0, depth - 1));
    lengths[i] = roll(i == 0, 3);
    places[i] = roll(-4, 9);
    bytes[i] = roll(-30, 90);
  }
  /* Open MPI takes a stride of -1 byte for none. */
  places[0] -= places[0] == -1, bytes[0] -= bytes[0] == -1;
  const int count = roll(1, 3), size = lengths[0] + 2, start = 1, kind = roll(0, 9);
#ifdef MPI_UB
  if (kind == 9) parts[1] = roll(0, 1) ? MPI_LB : parts[1], parts[2] = MPI_UB, bytes[2] += 200;
#endif
  switch (kind) {
    case 0: MPI_Type_contiguous(count, parts[0], &made); break;
    case 1: MPI_Type_vector(count, lengths[0], places[0], parts[0], &made); break;
    case 2: MPI_Type_create_hvector(count, lengths[0], bytes[0], parts[0], &made); break;
    case 3: MPI_Type_indexed(count, lengths, places, parts[0], &made); break;
    case 4: MPI_Type_create_hindexed(count, lengths, bytes, parts[0], &made); break;
    case 5: MPI_Type_create_hindexed_block(count, lengths[0], bytes, parts[0], &made); break;
    case 6: MPI_Type_create_resized(parts[0], places[0], bytes[0] + 31, &made); break;
    case 7: MPI_Type_create_subarray(1, &size, lengths, &start, MPI_ORDER_C, parts[0], &made); break;
    default: MPI_Type_create_struct(kind == 9 ? 3 : count, lengths, bytes, parts, &made);
  }
  MPI_Type_get_extent(made, &lb, &extent);
  printf("kind %d count %d:", kind, count);
  for (int i = 0; i < 3; ++i) {
    MPI_Aint part_lb, part_extent;
    MPI_Type_get_extent(parts[i], &part_lb, &part_extent);
    printf(" %d of %ld+%ld at %d or %ld,", lengths[i], (long)part_lb, (long)part_extent, places[i],
           (long)bytes[i]);
  }
  printf(" gives %ld+%ld\n", (long)lb, (long)extent);
  return made;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 1000; ++i) random_type(3);
  return MPI_Finalize();
}
