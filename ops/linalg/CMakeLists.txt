target_sources(argand PRIVATE decompose.cpp determinant.cpp einsum.cpp least_squares.cpp matrices.cpp solve.cpp
                              detail/equation.cpp detail/operands.cpp detail/spectral.cpp detail/substitution.cpp)
argand_install_headers(decompose.hpp einsum.hpp matrices.hpp solve.hpp)
