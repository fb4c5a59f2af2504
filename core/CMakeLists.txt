target_sources(argand PRIVATE allocator.cpp caching_allocator.cpp clone_scope.cpp derived_cache.cpp device.cpp dtype.cpp
                              fork_safety.cpp geometry.cpp recycler.cpp shape.cpp storage.cpp view.cpp
                              dry_run.cpp)
argand_install_headers(accuracy.hpp arguments.hpp device.hpp dtype.hpp error.hpp handle.hpp memory.hpp
                       scalar.hpp shape.hpp)
