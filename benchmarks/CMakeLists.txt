find_package(nlohmann_json 3 REQUIRED)

add_executable(argand_bench_worker conv_plans.cpp operation_case.cpp stopwatch.cpp streaming_case.cpp tensor_files.cpp
                                   toolbox_functions.cpp training_case.cpp worker.cpp)
argand_configure(argand_bench_worker)
argand_precompile(argand_bench_worker nlohmann/json.hpp)
target_link_libraries(argand_bench_worker PRIVATE argand::io argand_models nlohmann_json::nlohmann_json)
if(ARGAND_HAS_CUDA)
  target_link_libraries(argand_bench_worker PRIVATE CUDA::cudart_static)
  set_source_files_properties(stopwatch.cpp PROPERTIES COMPILE_DEFINITIONS ARGAND_HAS_CUDA)
endif()
