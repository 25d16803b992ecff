core_sources += transport/networks.cpp transport/networks.hpp \
  transport/tcp/addresses.cpp transport/tcp/addresses.hpp transport/tcp/connection.cpp transport/tcp/connection.hpp \
  transport/tcp/connector.cpp transport/tcp/connector.hpp transport/tcp/dial.cpp transport/tcp/dial.hpp \
  transport/tcp/frames.cpp transport/tcp/frames.hpp transport/tcp/handshake.hpp \
  transport/tcp/socket.cpp transport/tcp/socket.hpp \
  transport/tcp/stripes.cpp transport/tcp/stripes.hpp transport/tcp/tcp_link.cpp transport/tcp/tcp_link.hpp \
  transport/tcp/tcp_network.cpp transport/tcp/tcp_network.hpp

bin_PROGRAMS += tools/weft-info
tools_weft_info_SOURCES = tools/weft_info.cpp
tools_weft_info_LDADD = libcore.la
