! Programs written for Open MPI include this after mpif.h, which has the MPIX_ names already.
