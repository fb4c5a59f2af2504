#include <argand/cli/commands.hpp>
#include <argand/cli/console.hpp>
#include <argand/cli/ranks.hpp>
#include <argand/io/file.hpp>
#include <argand/kernels/runtime.hpp>

#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>
#include <map>
#include <sstream>

namespace {

/// CLI11 would read 010 as octal.
std::string without_leading_zeros(std::string number) {
  return number.erase(0, std::min(number.find_first_not_of('0'), number.size() - 1));
}

void add_train_flags(CLI::App& command, argand::cli::TrainFlags& flags) {
  command.add_option("--data", flags.data, "The folder with the data set; without it, the data is simulated")
      ->type_name("DIR");
  command.add_option("--dtype", flags.dtype, "The precision; parameters stay complex with either spelling")
      ->check(CLI::IsMember({"cf16", "cbf16", "cf32", "cf64", "f16", "bf16", "f32", "f64"}))
      ->default_str("cf32");
  command.add_option("--device", flags.device, "cpu, cuda, cuda:N or best")->capture_default_str();
  command.add_option("--seed", flags.seed, "Seeds the weights and the order of the batches")
      ->transform(without_leading_zeros)
      ->check(CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()).description(""))
      ->default_str("0");
  command.add_option("--steps", flags.steps, "How many optimizer steps to take")
      ->transform(without_leading_zeros)
      ->check(CLI::Range(1, 1'000'000'000).description(""));
  command.add_option("--plot", flags.plot, "Where to write the SVG (default: MODEL.svg)")->type_name("FILE");
  command.add_option("--save", flags.save, "Where to write a checkpoint: every minute, at the end and on Ctrl-C")
      ->type_name("FILE");
  command.add_option("--resume", flags.resume, "Go on from a checkpoint, with its dtype, seed and steps")
      ->type_name("FILE");
  command.add_flag("--force", flags.force, "Let --save, --plot and --output replace files that exist");
  command
      .add_option("--timeout", flags.timeout,
                  "How long a rank waits for the others before it ends the job (default: 1800)")
      ->type_name("SECONDS")
      ->check(CLI::Range(1e-3, std::numeric_limits<double>::infinity()).description(""));
  command.add_flag("--json", flags.json, "End the output with one JSON object of results");
  command
      .add_option("--output", flags.output,
                  "vqvae: where to write the reconstruction (default: vqvae.wav)\n"
                  "denoise: NAME.wav writes NAME-before.wav and NAME-after.wav (default: denoise.wav)")
      ->type_name("FILE");
  command.add_option("--sample-rate", flags.sample_rate, "vqvae, denoise: convert the recordings to this rate")
      ->type_name("HZ")
      ->needs("--data")
      ->transform(without_leading_zeros)
      ->check(CLI::Range(1000, 384'000).description(""));
  command.add_option("--noise", flags.noise, "denoise: a folder or a file of noise (default: noise* in --data)")
      ->type_name("PATH")
      ->needs("--data");
}

void add_predict_command(CLI::App& app, argand::cli::PredictFlags& flags) {
  CLI::App& command = *app.add_subcommand("predict", "Run a trained model on a file");
  command.add_option("checkpoint", flags.checkpoint, "What `argand train --save` wrote")->required();
  command
      .add_option("input", flags.input,
                  "amplifier: an I/Q table, SigMF, raw I/Q, or a complex vector as .npy\n"
                  "darcy: permeability fields as .npy\n"
                  "denoise, digits, vqvae: a WAV, FLAC or Ogg file")
      ->required();
  command
      .add_option("--output", flags.output, "Where to write the result (default: INPUT-predicted.csv, .npy or .wav)")
      ->type_name("FILE");
  command.add_option("--datatype", flags.datatype, "Read the input as raw I/Q: cf32, ci16, ci8, cu8, ci16_be, ...");
  command.add_option("--device", flags.device, "cpu, cuda, cuda:N or best")->capture_default_str();
  command.add_flag("--force", flags.force,
                   "Let --output replace a file, and take input far from the level of training");
  command.add_flag("--json", flags.json, "End the output with one JSON object of results");
  command.callback([&flags] { argand::cli::predict(flags); });
}

void add_inspect_command(CLI::App& app, argand::cli::InspectFlags& flags) {
  CLI::App& command = *app.add_subcommand("inspect", "Describe the arrays or the signal in a file");
  command.add_option("file", flags.file, "Safetensors, SigMF, raw I/Q, an I/Q table, .npy, .npz or audio")->required();
  command.add_flag("--json", flags.json, "Print one JSON object");
  command.add_option("--datatype", flags.datatype, "Read the file as raw I/Q: cf32, ci16, ci8, cu8, ci16_be, ...");
  command.add_option("--max-bytes", flags.max_bytes, "How much a .npz may unpack to, such as 8GB")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  command.callback([&] { argand::cli::inspect(flags); });
}

/// A message may name files that were found in a folder.
std::string printable_lines(std::string_view text) {
  std::string shown;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    shown += argand::detail::printable(text.substr(0, end)) + '\n';
  }
  return shown + argand::detail::printable(text);
}

int run(int argc, char** argv) {
  CLI::App app("Neural networks in which complex and 16-bit numbers are first-class.", "argand");
  app.set_version_flag("--version", argand::runtime_info().version);
  app.require_subcommand(0, 1);
  app.add_subcommand("info", "Print the back ends, SIMD target, threads and devices")
      ->callback(argand::cli::print_info);
  argand::cli::InspectFlags inspect_flags;
  add_inspect_command(app, inspect_flags);

  argand::cli::TrainFlags flags;
  CLI::App& train = *app.add_subcommand("train", "Train one of the included models");
  const std::map<std::string, void (*)(const argand::cli::TrainFlags&)> models = {
      {"amplifier", argand::cli::train_amplifier},
      {"darcy", argand::cli::train_darcy},
      {"denoise", argand::cli::train_denoise},
      {"digits", argand::cli::train_digits},
      {"vqvae", argand::cli::train_vqvae}};
  std::string model;
  train
      .add_option("model", model,
                  "amplifier: a power amplifier's behaviour, from {train,val,test}_{input,output}.csv\n"
                  "darcy: the pressure in a porous medium, from {train_16,test_16,test_32}_{x,y}.npy\n"
                  "denoise: takes noise out of speech, from recordings of each\n"
                  "digits: which digit is spoken, from recordings named DIGIT_SPEAKER_INDEX.wav\n"
                  "vqvae: a compact code for any folder of audio")
      ->check(CLI::IsMember(models))
      ->required();
  add_train_flags(train, flags);
  train.callback([&] {
    if (model != "vqvae" && model != "denoise" && (flags.output || flags.sample_rate)) {
      throw CLI::ValidationError(flags.output ? "--output" : "--sample-rate",
                                 "only vqvae and denoise take it, not " + model);
    }
    if (model != "denoise" && flags.noise) throw CLI::ValidationError("--noise", "only denoise takes it, not " + model);
    if (flags.timeout) argand::Communicator::set_timeout(*flags.timeout);
    models.at(model)(flags);
  });

  argand::cli::PredictFlags predict_flags;
  add_predict_command(app, predict_flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (train.parsed()) argand::cli::join_ranks();
    std::ostringstream help;
    if (argand::cli::reports_failure(error.what())) app.exit(error, help, std::cerr);
    argand::cli::write_output(help.str());
    return error.get_exit_code() == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) argand::cli::write_output(app.help());
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  argand::cli::prepare_console();
  try {
    const int status = run(argc, argv);
    argand::cli::require_output_written();
    return status;
  } catch (const std::exception& error) {
    argand::cli::print_failure(printable_lines(error.what()).c_str());
    // A shell stops its own loop only if the program dies of the signal.
    if (const auto* interrupted = dynamic_cast<const argand::cli::Interrupted*>(&error)) {
      std::signal(interrupted->signal, SIG_DFL);
      std::raise(interrupted->signal);
    }
    return 1;
  }
}
