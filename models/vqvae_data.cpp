#include <argand/argand.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/data_digest.hpp>
#include <argand/models/speech.hpp>
#include <argand/models/vqvae_data.hpp>

#include <fmt/core.h>

namespace argand::models {
namespace {

AudioCorpus split(const std::vector<Tensor>& recordings, int64_t sample_rate) {
  if (recordings.size() == 1) {
    const int64_t cut = held_out_from(recordings[0]);
    return {recordings[0].slice(0, 0, cut), recordings[0].slice(0, cut), sample_rate};
  }
  std::vector<Tensor> train;
  std::vector<Tensor> test;
  for (std::size_t i = 0; i < recordings.size(); ++i)
    (is_held_out(i, recordings.size()) ? test : train).push_back(recordings[i]);
  return {cat(train), cat(test), sample_rate};
}

}  // namespace

AudioCorpus load_audio_corpus(const std::filesystem::path& folder, std::optional<int64_t> sample_rate) {
  const std::vector<std::filesystem::path> paths = find_audio_files(folder);
  std::vector<Tensor> recordings;
  DataDigest digest;
  int64_t rate = sample_rate.value_or(0);
  for (const std::filesystem::path& path : paths) {
    const Audio audio = read_audio(path);
    if (rate == 0) rate = audio.sample_rate;
    if (audio.sample_rate != rate && !sample_rate) {
      throw FileError(
          fmt::format("{}: its sample rate is {} Hz, but that of {} is {} Hz; convert all with --sample-rate",
                      path.string(), audio.sample_rate, paths.front().string(), rate));
    }
    recordings.push_back(resampled(mono(audio.samples, path.string()), audio.sample_rate, rate));
    digest.add_file(path);
  }
  AudioCorpus corpus = split(recordings, rate);
  corpus.digest = digest.finish();
  if (std::min(corpus.train.numel(), corpus.test.numel()) < segment_samples) {
    throw FileError(
        fmt::format("{}: at least {} samples are needed to train on and to hold out, but there are {} and {}",
                    folder.string(), segment_samples, corpus.train.numel(), corpus.test.numel()));
  }
  if (norm(corpus.train).item<double>() == 0) {
    throw FileError(fmt::format("{}: the recordings to train on are silent", folder.string()));
  }
  return corpus;
}

AudioCorpus simulate_audio_corpus() {
  const Generator generator(2);
  std::vector<Tensor> words(200);
  for (int64_t i = 0; i < std::ssize(words); ++i) words[i] = simulate_word((i + i / 5) % 10, generator);
  return split(words, simulated_sample_rate);
}

}  // namespace argand::models
