// Argand's side of run.py. It reads one JSON request a line and answers each with one line, so that the driver can
// alternate between us and the peers. Its one argument is the device.
#include "case.hpp"
#include "conv_plans.hpp"
#include "stopwatch.hpp"
#include "tensor_files.hpp"

#include <argand/core/error.hpp>
#include <argand/core/memory.hpp>
#include <argand/io/audio.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/kernels/gpu.hpp>
#include <argand/kernels/runtime.hpp>

#include <nlohmann/json.hpp>

#include <iostream>
#include <optional>

namespace argand::benchmarks {
namespace {

using nlohmann::json;

class Worker {
 public:
  explicit Worker(Device device) : device_(device) {}

  json answer(const json& request) {
    const std::string action = request.at("do");
    set_num_threads(request.at("threads"));
    if (action == "load") return load_row(request);
    if (action == "read_audio") return decode(request.at("path"), request.at("folder"));
    if (action == "prices") return exchange_prices(request, device_);
    if (action == "conv_plans") return time_conv_plans(request, device_);
    if (!row_) throw ValueError("no row is loaded");
    set_accuracy(accuracy_named(request.value("accuracy", "default")));
    const std::string forced = request.at("implementation");
    std::optional<kernels::DispatchScope> scope;
    if (action == "check") return check(scope.emplace(forced), request.at("folder"));
    // A scope records every kernel, which a small call would feel.
    if (!forced.empty()) scope.emplace(forced);
    if (action == "time") return time(request.at("calls"));
    if (action == "time_each") return time_each(request.at("calls"));
    if (action == "memory") return row_->memory();
    throw ValueError("there is no request '" + action + "'");
  }

 private:
  json load_row(const json& request) {
    row_.reset();
    empty_cache(device_);  // several processes share the memory
    if (!device_.is_cpu()) {
      cuda::set_tf32(request.at("tf32"));
      cuda::set_autotune(request.at("autotune"));
    }
    const std::string op = request.at("op");
    row_ = (op == "training" ? training_case : op == "streaming" ? streaming_case : operation_case)(request, device_);
    return nullptr;
  }

  static json decode(const std::string& path, const std::string& folder) {
    save(folder + "/audio", read_audio(path).samples.select(0, 0));
    return nullptr;
  }

  Accuracy accuracy_named(const std::string& name) const {
    if (name == "default") return default_accuracy_;
    if (name == "normwise") return Accuracy::normwise;
    if (name == "elementwise") return Accuracy::elementwise;
    throw ValueError("there is no accuracy '" + name + "'");
  }

  /// Writes the results, and says which of them are complex and which kernels ran.
  json check(kernels::DispatchScope& scope, const std::string& folder) {
    const std::vector<Tensor> results = row_->results();
    json reply = {{"kernels", scope.ran()}};
    for (std::size_t i = 0; i < results.size(); ++i) {
      save(folder + "/result" + std::to_string(i), results[i]);
      reply["complex"].push_back(is_complex(results[i].dtype()));
    }
    return reply;
  }

  /// Seconds for each call.
  double time(int calls) {
    // This call takes the GPU back from the other side's process, which is no part of the work.
    if (!device_.is_cpu()) row_->run();
    const auto repeat = [&] {
      for (int i = 0; i < calls; ++i) row_->run();
    };
    return seconds_for(device_, repeat) / calls;
  }

  std::vector<double> time_each(int calls) {
    std::vector<double> times(calls);
    for (double& seconds : times) seconds = seconds_for(device_, [&] { row_->run(); });
    return times;
  }

  Device device_;
  Accuracy default_accuracy_ = accuracy();
  std::unique_ptr<Case> row_;
};

json description(Device device) {
#ifdef __clang__
  const char* compiler = __VERSION__;
#else
  const char* compiler = "g++ " __VERSION__;
#endif
  const RuntimeInfo info = runtime_info();
  return {{"backends", info.backends},
          {"simd", info.simd_target},
          {"compiler", compiler},
          {"implementations", kernels::implementations(device)}};
}

/// The first error is the last answer, since a process cannot recover from some of CUDA's.
int serve(Device device) {
  synchronize(device);  // throws if the device is missing
  std::cout << description(device) << '\n' << std::flush;
  Worker worker(device);
  try {
    for (std::string line; std::getline(std::cin, line);) {
      std::cout << worker.answer(json::parse(line)) << '\n' << std::flush;
    }
  } catch (const std::exception& error) {
    std::cout << json{{"error", error.what()}} << '\n' << std::flush;
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace argand::benchmarks

int main(int argc, char** argv) {
  try {
    return argand::benchmarks::serve(argand::Device::parse(argc > 1 ? argv[1] : "cpu"));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
