find_package(nlohmann_json 3 REQUIRED)

add_executable(argand_bench_worker worker.cpp)
argand_configure(argand_bench_worker)
target_link_libraries(argand_bench_worker PRIVATE argand nlohmann_json::nlohmann_json)
