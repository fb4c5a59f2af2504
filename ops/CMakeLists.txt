target_sources(argand PRIVATE activation.cpp arithmetic.cpp compare.cpp complex.cpp conv.cpp gather.cpp join.cpp loss.cpp
                              matmul.cpp pad.cpp padded_conv.cpp pointwise.cpp pool.cpp reduction.cpp)
argand_install_headers(activation.hpp arithmetic.hpp compare.hpp complex.hpp conv.hpp join.hpp loss.hpp matmul.hpp
                       operand.hpp pad.hpp pool.hpp reduction.hpp)
