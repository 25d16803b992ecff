core_sources += \
  datatype/bounds_rule.hpp datatype/buffer.hpp datatype/builder.cpp datatype/checked.hpp datatype/datatype.cpp datatype/datatype.hpp \
  datatype/element.hpp datatype/external32.cpp datatype/external32.hpp datatype/kernels.cpp datatype/pack.cpp \
  datatype/reduction.cpp datatype/reduction.hpp
runtime_sources += runtime/runs.cpp runtime/runs.hpp
