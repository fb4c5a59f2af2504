#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace argand::cli {

/// The flags of `argand train`.
struct TrainFlags {
  std::optional<std::string> data;
  std::optional<std::string> dtype;
  std::string device = "best";
  std::optional<std::uint64_t> seed;
  std::optional<std::int64_t> steps;
  std::optional<std::string> plot;
  std::optional<std::string> save;
  std::optional<std::string> resume;
  std::optional<double> timeout;
  bool force = false;
  bool json = false;
  // For vqvae and denoise.
  std::optional<std::string> output;
  std::optional<std::int64_t> sample_rate;
  // For denoise alone.
  std::optional<std::string> noise;
};

/// The arguments of `argand predict`.
struct PredictFlags {
  std::string checkpoint;
  std::string input;
  std::optional<std::string> output;
  std::optional<std::string> datatype;
  std::string device = "best";
  bool force = false;
  bool json = false;
};

/// A signal has ended a training run, which is saved. Only the rank that saved it has a message.
struct Interrupted : std::runtime_error {
  Interrupted(int number, const std::string& message) : std::runtime_error(message), signal(number) {}

  int signal;
};

void predict(const PredictFlags& flags);
void train_amplifier(const TrainFlags& flags);
void train_darcy(const TrainFlags& flags);
void train_denoise(const TrainFlags& flags);
void train_digits(const TrainFlags& flags);
void train_vqvae(const TrainFlags& flags);
void print_info();

/// The flags of `argand inspect`.
struct InspectFlags {
  std::string file;
  bool json = false;
  std::optional<std::string> datatype;
  std::optional<std::int64_t> max_bytes;
};

void inspect(const InspectFlags& flags);

}  // namespace argand::cli
