// Views, and the file pointers that move in them.
#include "api/mpi/file/file.hpp"

namespace weft::mpi {
namespace {

void set_view(File& found, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char* datarep,
              MPI_Info info) {
  const bool sequential = (found.amode & MPI_MODE_SEQUENTIAL) != 0;
  const auto committed = [](MPI_Datatype datatype, const char* name) {
    type_of(datatype, name);
    return Ref<const Type>(&types.get(datatype));
  };
  Ref<const Type> new_etype;
  Ref<const Type> new_filetype;
  const Representation* representation = found.representation;
  io::View view;
  io::Hints hints;
  const std::exception_ptr failure = io::attempt([&] {
    if (sequential != (disp == MPI_DISPLACEMENT_CURRENT))
      fail(MPI_ERR_ARG,
           "disp must be MPI_DISPLACEMENT_CURRENT if, and only if, amode has MPI_MODE_SEQUENTIAL");
    if (!sequential) check_range(MPI_ERR_ARG, "disp", disp, 0);
    new_etype = committed(etype, "etype");
    new_filetype = committed(filetype, "filetype");
    representation = &Representation::named(datarep);
    hints = found.hints_with(info);
    try {
      view = io::View(disp, *representation->layout_in_file(*new_etype),
                      *representation->layout_in_file(*new_filetype), found.file.mode().writable);
    } catch (const io::FileError& error) {
      io::fail(error.fault, "cannot set the view of %s: %s", found.name.c_str(), error.what());
    }
  });
  found.file.set_view(failure, std::move(view), sequential, hints, representation->name);
  found.etype = new_etype;
  found.filetype = new_filetype;
  found.representation = representation;
}

void check_whence(const File& found, int whence) {
  found.require_random_access();
  if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
    fail(MPI_ERR_ARG, "whence is %d, but must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
}

MPI_Offset in_etypes(const File& found, std::uint64_t position) {
  return static_cast<MPI_Offset>(position / found.file.view().etype_bytes());
}

std::uint64_t sought_position(File& found, std::uint64_t current, MPI_Offset offset, int whence) {
  if (whence == MPI_SEEK_END) current = found.file.view().position_after(found.file.size());
  const MPI_Offset from = whence == MPI_SEEK_SET ? 0 : in_etypes(found, current);
  check_range(MPI_ERR_ARG, "offset", offset, -from, no_upper_bound - from);
  return found.position_of("the new position", from + offset);
}

MPI_Count extent_in_file(const File& found, MPI_Datatype datatype) {
  const Ref<const Type> type = &types.get(datatype);
  return found.representation->layout_in_file(*type)->extent();
}

}  // namespace

WEFT_MPI(File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
         const char* datarep, MPI_Info info) {
  return guarded_file(fh, [&](File& found) { set_view(found, disp, etype, filetype, datarep, info); });
}

WEFT_MPI(File_get_view, MPI_File fh, MPI_Offset* disp, MPI_Datatype* etype, MPI_Datatype* filetype,
         char* datarep) {
  return guarded_file(fh, [&](File& found) {
    at("disp", disp) = found.file.view().displacement();
    copy_text("datarep", datarep, MPI_MAX_DATAREP_STRING, found.representation->name);
    check_pointer("etype", etype);
    check_pointer("filetype", filetype);
    *etype = handle_for_part(*found.etype);
    *filetype = handle_for_part(*found.filetype);
  });
}

WEFT_MPI_COUNTED(File_get_type_extent, (MPI_File fh, MPI_Datatype datatype, ByteCount* extent), {
  return guarded_file(fh, [&](File& found) { at("extent", extent) = extent_in_file(found, datatype); });
})

WEFT_MPI(File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset* disp) {
  return guarded_file(fh, [&](File& found) {
    const io::View& view = found.file.view();
    at("disp", disp) =
        view.offset_of(view.range(found.position_of("offset", offset), 1, io::Direction::read).first);
  });
}

WEFT_MPI(File_seek, MPI_File fh, MPI_Offset offset, int whence) {
  return guarded_file(fh, [&](File& found) {
    check_whence(found, whence);
    found.file.pointer = sought_position(found, found.file.pointer, offset, whence);
  });
}

WEFT_MPI(File_get_position, MPI_File fh, MPI_Offset* offset) {
  return guarded_file(fh, [&](File& found) {
    found.require_random_access();
    at("offset", offset) = in_etypes(found, found.file.pointer);
  });
}

WEFT_MPI(File_seek_shared, MPI_File fh, MPI_Offset offset, int whence) {
  return guarded_file(fh, [&](File& found) {
    found.file.seek_shared(
        io::attempt([&] { check_whence(found, whence); }), offset,
        [&](std::uint64_t current) { return sought_position(found, current, offset, whence); });
  });
}

WEFT_MPI(File_get_position_shared, MPI_File fh, MPI_Offset* offset) {
  return guarded_file(
      fh, [&](File& found) { at("offset", offset) = in_etypes(found, found.file.advance_shared(0)); });
}

}  // namespace weft::mpi
