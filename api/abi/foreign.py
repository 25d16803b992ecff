"""What MPICH's and Open MPI's ABIs have that Weft's table does not say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from table import C_FUNCTIONS, FUNCTIONS, KINDS, Function, Kind


@dataclass(frozen=True)
class Value:
    name: str
    kind: Kind
    text: str  # a number, or the name of an object or a function
    in_fortran: str
    in_header: bool

    @property
    def is_symbol(self) -> bool:
        return self.text[0].isalpha()


@dataclass(frozen=True)
class Abi:
    name: str
    handle_type: str  # that of all kinds but a file, which is always a pointer
    status_fields: str
    other_names: dict[str, str]  # each with the function of the table that it stands for
    refused: str  # a name may end in @ and the place of the communicator among the arguments

    @property
    def values(self) -> list[Value]:
        text = (Path(__file__).parent / f"{self.name}.txt").read_text().replace("\n  ", " ")
        return [
            Value(name, KINDS[kind], value, in_fortran, not unlisted)
            for kind, line in re.findall(r"^(\w+): (.*)", text, re.M)
            for unlisted, name, value, in_fortran in re.findall(r"(~?)(\w+)=([-\w]+)/?(\d*)", line)
        ]

    def functions(self) -> Iterator[tuple[Function, str]]:
        """Each comes with the name of the one that Weft calls for it."""
        for function in C_FUNCTIONS:
            if function.name not in self.other_names:
                yield function, function.name
        for name, own_name in self.other_names.items():
            yield replace(FUNCTIONS[own_name], name=name), own_name


_PARTITIONED = {name: name + "_c" for name in ("MPI_Precv_init", "MPI_Psend_init")}
_PERSISTENT = [
    f.name for f in C_FUNCTIONS if re.fullmatch(r"MPI_(?!Session|.*(send|Send|ecv)_)\w+_init", f.name)
]

MPICH = Abi(
    "mpich",
    "int",
    "int count_lo, count_hi_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR;",
    _PARTITIONED | {f"MPIX_Delete_error_{x}": f"MPI_Remove_error_{x}" for x in ("class", "code", "string")},
    """MPIX_Allreduce_enqueue@5 MPIX_Allreduce_enqueue_c@5 MPIX_Irecv_enqueue@5 MPIX_Irecv_enqueue_c@5
    MPIX_Isend_enqueue@5 MPIX_Isend_enqueue_c@5 MPIX_Recv_enqueue@5 MPIX_Recv_enqueue_c@5 MPIX_Send_enqueue@5
    MPIX_Send_enqueue_c@5 MPIX_Wait_enqueue MPIX_Waitall_enqueue
    MPIX_Comm_get_stream@0 MPIX_Start_progress_thread MPIX_Stop_progress_thread MPIX_Stream_comm_create@0
    MPIX_Stream_comm_create_multiplex@0 MPIX_Stream_create MPIX_Stream_free MPIX_Stream_progress
    MPIX_Stream_irecv@5 MPIX_Stream_irecv_c@5 MPIX_Stream_isend@5 MPIX_Stream_isend_c@5 MPIX_Stream_recv@5
    MPIX_Stream_recv_c@5 MPIX_Stream_send@5 MPIX_Stream_send_c@5
    MPIX_Threadcomm_finish@0 MPIX_Threadcomm_free MPIX_Threadcomm_init@0 MPIX_Threadcomm_start@0
    MPIX_Async_get_state MPIX_Async_spawn MPIX_Async_start MPIX_Grequest_class_allocate
    MPIX_Grequest_class_create MPIX_Grequest_start MPIX_Info_set_hex MPIX_Type_iov MPIX_Type_iov_len
    MPIX_Get_notify MPIX_Get_notify_c MPIX_Put_notify MPIX_Put_notify_c MPIX_Win_create_notify
    MPIX_Win_free_notify MPIX_Win_get_notify MPIX_Win_get_notify_request MPIX_Win_set_notify
    QMPI_Get_calling_address QMPI_Get_function QMPI_Get_tool_storage QMPI_Register_function
    QMPI_Register_tool_name QMPI_Register_tool_storage
    MPII_Errhandler_set_cxx MPII_Keyval_set_proxy MPII_Op_set_cxx""",
)

OPEN_MPI = Abi(
    "openmpi",
    "void*",
    "int MPI_SOURCE, MPI_TAG, MPI_ERROR, _cancelled; size_t _ucount;",
    _PARTITIONED | {name.replace("MPI_", "MPIX_"): name for name in _PERSISTENT},
    """MPI_Session_set_info OMPI_Comm_failure_inject@0
    ompi_attr_create_keyval ompi_errhandler_create ompi_errhandler_invoke ompi_op_set_cxx_callback""",
)

ABIS = {abi.name: abi for abi in (MPICH, OPEN_MPI)}

# An executable that uses one of Open MPI's predefined handles has a copy of the whole object.
OBJECT_BYTES = {"op": 2048, "file": 1536, "errhandler": 1024, "comm": 512, "datatype": 512, "session": 512}
OBJECT_BYTES |= {"win": 512, "group": 256, "info": 256, "message": 256, "request": 256}
