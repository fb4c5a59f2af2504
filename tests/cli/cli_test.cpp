#include <argand/io/audio.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tests/cli/command.hpp>
#include <argand/tests/io/numpy_files.hpp>

namespace argand::testing {
namespace {

TEST_F(Command, InfoDescribesTheMachine) {
  const Outcome info = run("info", "OMP_NUM_THREADS=3");
  EXPECT_EQ(info.status, 0);
  EXPECT_TRUE(mentions(
      info.out, {"Highway", "SIMD target: " + runtime_info().simd_target, "threads:     3", "devices:     cpu"}));
}

TEST_F(Command, InspectsEachFormat) {
  const Tensor signal = tensor<Number>({0.375 + 0.5i, -0.125});
  write_iq_table(folder.path() / "a.txt", signal);
  write_iq(folder.path() / "a.CS8", signal);
  write_iq(folder.path() / "a.bin", signal, {"ci16_be"});
  write_sigmf(folder.path() / "a", stack({signal, signal}), {.sample_rate = 2e6});
  write_npy(folder.path() / "array", signal.to(cf32));
  write_audio(folder.path() / "a.wav", abs(signal), 8000);
  write_safetensors(folder.path() / "weights", {{"w", signal.to(cf16)}});
  EXPECT_EQ(run("inspect --json weights").last_line(), nlohmann::json::parse(R"({"format":"safetensors",
            "arrays":[{"name":"w","shape":[2],"dtype":"cf16","mean_abs":0.375}]})"));
  for (const auto& [arguments, expected] : std::map<std::string, std::string>{
           {"a.txt", R"("format":"table","shape":[2],"dtype":"cf64")"},
           {"a.CS8", R"("format":"raw","shape":[2],"dtype":"cf32","datatype":"ci8")"},
           {"a.bin --datatype ci16_be", R"("format":"raw","shape":[2],"dtype":"cf32","datatype":"ci16_be")"},
           {"a.sigmf-data", R"("format":"sigmf","shape":[2,2],"dtype":"cf64","datatype":"cf64_le","sample_rate":2e6,
                               "captures":0,"annotations":0)"},
           {"array", R"("format":"npy","shape":[2],"dtype":"cf32")"},
           {"a.wav", R"("format":"audio","shape":[1,2],"dtype":"f32","sample_rate":8000)"}}) {
    const Outcome outcome = run("inspect --json " + arguments);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.last_line(), nlohmann::json::parse(R"({"mean_abs":0.375,)" + expected + "}"));
  }
  EXPECT_EQ(run("inspect a.txt").out, "format:      table\nshape:       [2]\ndtype:       cf64\nmean_abs:    0.375\n");
  const Outcome unknown = run("inspect a.bin");
  EXPECT_EQ(unknown.status, 1);
  EXPECT_TRUE(mentions(unknown.err, {"a.bin", "--datatype"}));
}

TEST_F(Command, InspectSaysHowToConvertOtherFormats) {
  const std::string rest(64, '\0');
  for (const auto& [name, start, remedy] : {std::tuple{"a.mat", "MATLAB 5.0 MAT-file", "scipy.io.loadmat"},
                                            {"a.dat", "\x89HDF\r\n\x1A\n", "h5py"},
                                            {"a.cfl", "", "readcfl"},
                                            {"a.pt", "PK\3\4a/data.pkl", "save_file"}}) {
    folder.write(name, start + rest);
    for (const char* flags : {"", " --datatype ci8"}) {
      const Outcome outcome = run(std::string("inspect ") + name + flags);
      EXPECT_EQ(outcome.status, 1);
      EXPECT_TRUE(mentions(outcome.err, {name, remedy}));
      EXPECT_FALSE(mentions(outcome.err, {"--datatype"}));
    }
  }
}

TEST_F(Command, InspectVerifiesARecordingsChecksum) {
  write_sigmf(folder.path() / "a", ones({4}));
  resize_file(folder.path() / "a.sigmf-data", 8);
  EXPECT_TRUE(mentions(run("inspect a").err, {"a.sigmf-data", "sha512"}));
}

TEST_F(Command, InspectKeepsNamesPlain) {
  const std::string name = "\"\n\xC2\x9B[2J";
  const std::string nothing = numpy::npy(numpy::dictionary("<f4", "(0, 3)"));
  folder.write("a.npz", numpy::zip({{.name = name + ".npy", .flags = 0x800}, {.name = "b.npy", .contents = nothing}}));
  const Outcome json = run("inspect a.npz --json");
  ASSERT_EQ(json.status, 0) << json.err;
  EXPECT_TRUE(mentions(json.out, {R"({"name":"\"\n\u009b[2J","shape":[3],"dtype":"i32","mean_abs":2.0})",
                                  R"({"name":"b","shape":[0,3],"dtype":"f32","mean_abs":null})"}));
  EXPECT_TRUE(mentions(run("inspect a.npz").out, {R"("\x0a\xc2\x9b[2J  [3]     i32    2)"}));
  EXPECT_TRUE(mentions(run("inspect a.npz --max-bytes 11").err, {"unpack to 12"}));
  write_sigmf(folder.path() / "a", ones({1}), {.description = name});
  EXPECT_TRUE(mentions(run("inspect a").out, {R"(description: "\x0a\xc2\x9b[2J)"}));
  write_safetensors(folder.path() / "b", {}, {.metadata = {{name, name}, {"shape", "round"}}});
  EXPECT_EQ(run("inspect b --json").last_line().at("metadata").at(name), name);
  EXPECT_TRUE(mentions(run("inspect b").out, {R"(  "\x0a\xc2\x9b[2J: "\x0a\xc2\x9b[2J)", "  shape: round"}));
}

TEST_F(Command, TrainingKeepsTheNamesOfRecordingsPlain) {
  const std::string name = "<script>\x1b[2J\xC2\x9B";
  std::filesystem::create_directory(folder.path() / "data");
  for (const std::string prefix : {"a", "b", "noise"}) {
    write_audio(folder.path() / "data" / (prefix + name + ".wav"), 0.1 * randn({25000}), 8000);
  }
  const Outcome training = run("train denoise --data data --sample-rate 8000 --steps 1 --device cpu --json");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_TRUE(mentions(training.last_line().at("held_out_noise"), {name}));
  for (const std::string& text : {training.out, run("train digits --data data").err}) {
    EXPECT_TRUE(mentions(text, {R"(<script>\x1b[2J\xc2\x9b.wav)"}));
    EXPECT_EQ(text.find_first_of("\x1b\x9B"), std::string::npos) << text;
  }
  EXPECT_FALSE(mentions(read_file(folder.path() / "denoise.svg"), {"<script"}));
}

TEST_F(Command, SimulatesWithoutDataAndSaysSo) {
  const Outcome training = run("train amplifier --steps 20 --dtype cbf16 --seed 010 --device cpu --json");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_EQ(training.err, "");  // no progress bar, since this is no terminal
  EXPECT_TRUE(mentions(training.out, {"is simulated"}));
  const nlohmann::json report = training.last_line();
  EXPECT_LT(report.at("test_nmse_db"), 0);
  EXPECT_LE(report.at("real_parameters"), 2751);
  EXPECT_GT(report.at("seconds"), 0);
  EXPECT_EQ(report.at("seed"), 10);
  EXPECT_EQ(report.at("dtype"), "cbf16");
  const std::string svg = read_file(folder.path() / "amplifier.svg");
  EXPECT_TRUE(mentions(svg, {"<svg", "validation", "measured", "modelled", "error", "</svg>"}));
  EXPECT_FALSE(mentions(svg, {"nan"}));
}

TEST_F(Command, TrainsDigitsOnAFolder) {
  std::filesystem::create_directory(folder.path() / "data");
  for (const char* name : {"3_ann_0.wav", "3_ann_5.flac", "4_bo_b_17.wav"}) {
    write_audio(folder.path() / "data" / name, 0.1 * randn({9000}), 16000);
  }
  const Outcome training = run("train digits --data data --steps 2 --dtype cf16 --device cpu --json --save net");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_TRUE(mentions(training.out, {"Training on 2 recordings", "the 1 test recordings"}));
  EXPECT_GE(training.last_line().at("test_accuracy"), 0);
  EXPECT_GT(training.last_line().at("peak_activation_bytes"), 0);
  const std::string svg = read_file(folder.path() / "digits.svg");
  EXPECT_TRUE(mentions(svg, {"cross-entropy", "Accuracy", "</svg>"}));
  EXPECT_FALSE(mentions(svg, {"nan"}));
  const int digit = run("predict net data/3_ann_0.wav --device cpu --json").last_line().at("digit");
  EXPECT_EQ(training.last_line().at("test_accuracy"), digit == 3 ? 1 : 0);
}

TEST_F(Command, TrainsAVqVaeOnAnyFolder) {
  std::filesystem::create_directory(folder.path() / "data");
  write_audio(folder.path() / "data/a.ogg", 0.1 * randn({2, 20000}), 22050);
  write_audio(folder.path() / "data/b.wav", 0.1 * randn({10000}), 16000);
  EXPECT_TRUE(mentions(run("train vqvae --data data").err, {"a.ogg", "22050", "b.wav", "16000", "--sample-rate"}));
  EXPECT_TRUE(mentions(run("train vqvae --data data --output data/b.wav").err, {"--output", "among the recordings"}));
  EXPECT_TRUE(mentions(run("train vqvae --data data --plot data/a.ogg").err, {"--plot", "would replace"}));
  const Outcome training =
      run("train vqvae --data data --sample-rate 8000 --steps 2 --dtype cbf16 --device cpu --json --save net");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_GT(training.last_line().at("test_log_mel_loss"), 0);
  const Audio reconstruction = read_audio(folder.path() / "vqvae.wav");
  EXPECT_EQ(reconstruction.sample_rate, 8000);
  EXPECT_EQ(reconstruction.samples.shape(), Shape({1, 5000}));
  EXPECT_TRUE(mentions(read_file(folder.path() / "vqvae.svg"), {"original", "reconstructed", "</svg>"}));
  write_audio(folder.path() / "short.wav", 0.1 * randn({20}), 16000);
  EXPECT_EQ(run("predict net short.wav --device cpu --json").last_line().at("sample_rate"), 8000);
  EXPECT_EQ(read_audio(folder.path() / "short-predicted.wav").samples.shape(), Shape({1, 10}));
}

TEST_F(Command, TrainsADenoiserOnFoldersOfSpeechAndNoise) {
  std::filesystem::create_directory(folder.path() / "talk");
  std::filesystem::create_directory(folder.path() / "din");
  write_audio(folder.path() / "talk/1-1-0000.ogg", 0.1 * randn({2, 20000}), 22050);
  write_audio(folder.path() / "talk/2-1-0000.wav", 0.1 * randn({5000}), 8000);
  write_audio(folder.path() / "din/fan.flac", 0.1 * randn({30000}), 48000);
  EXPECT_TRUE(mentions(run("train denoise --data talk").err, {"no noise", "--noise"}));
  const std::string command = "train denoise --data talk --noise din --steps 2 --dtype cf16 --device cpu --json";
  EXPECT_TRUE(mentions(run(command + " --output din/a.wav").err, {"--output", "among the recordings in 'din'"}));
  const Outcome training = run(command + " --save net");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_TRUE(mentions(training.out, {"speaker 2", "the last fifth of fan.flac", "BatchNorm2d"}));
  const nlohmann::json report = training.last_line();
  EXPECT_NEAR(report.at("input_si_snr_db"), 0, 0.5);
  EXPECT_EQ(report.at("si_snr_gain_db"),
            report.at("output_si_snr_db").get<double>() - report.at("input_si_snr_db").get<double>());
  for (const char* name : {"denoise-before.wav", "denoise-after.wav"}) {
    const Audio audio = read_audio(folder.path() / name);
    EXPECT_EQ(audio.sample_rate, 16000);
    EXPECT_EQ(audio.samples.shape(), Shape({1, 10000}));
    EXPECT_GT(max(abs(audio.samples)).item<double>(), 0.1);
    EXPECT_LT(max(abs(audio.samples)).item<double>(), 0.95);
  }
  const std::string svg = read_file(folder.path() / "denoise.svg");
  EXPECT_TRUE(mentions(svg, {"SI-SNR", "clean", "before", "after", "</svg>"}));
  EXPECT_FALSE(mentions(svg, {"nan"}));
  ASSERT_EQ(run("predict net denoise-before.wav --output again.wav --device cpu").status, 0);
  EXPECT_LT(relative_error(read_audio(folder.path() / "again.wav").samples,
                           read_audio(folder.path() / "denoise-after.wav").samples),
            0.05);
}

TEST_F(Command, PredictsWhatTrainingScored) {
  write_recordings(300);
  const Outcome training = run("train amplifier --data . --steps 3 --device cpu --json --save net");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_EQ(run("predict net test_input.csv --device cpu --json").last_line().at("output"), "test_input-predicted.csv");
  const auto scored = [&](const char* name) { return read_iq_table(folder.path() / name).slice(0, 64, -64); };
  EXPECT_NEAR(20 * std::log10(relative_error(scored("test_input-predicted.csv"), scored("test_output.csv"))),
              training.last_line().at("test_nmse_db"), 1e-9);

  write_npy(folder.path() / "real.npy", ones({4, 4}));
  write_npy(folder.path() / "nan.npy", full({4}, nan, cf32));
  write_safetensors(folder.path() / "foreign", {});
  EXPECT_TRUE(mentions(run("predict net real.npy").err, {"real.npy", "takes one channel of I/Q", "f32 [4, 4]"}));
  EXPECT_TRUE(mentions(run("predict net nan.npy").err, {"nan.npy", "not a number"}));
  EXPECT_TRUE(mentions(run("predict net val_input.csv --output ./val_input.csv").err, {"would replace"}));
  EXPECT_TRUE(mentions(run("predict foreign val_input.csv").err, {"foreign", "did not save this"}));
}

TEST_F(Command, PredictsTheSameFromEveryFormat) {
  write_recordings(300);
  ASSERT_EQ(run("train amplifier --data . --steps 1 --device cpu --save net").status, 0);
  const std::filesystem::path& at = folder.path();
  write_iq(at / "a.cu8", polar(0.9 * rand({200}), 7 * rand({200})));
  const Tensor signal = read_iq(at / "a.cu8");  // which every format holds exactly
  write_iq_table(at / "a.txt", signal);
  write_iq(at / "a.bin", signal, {"ci16_be"});
  write_sigmf(at / "a", signal, {.datatype = "ci8"});
  write_npy(at / "array", signal);
  const auto predicted = [&](const std::string& input) {
    const Outcome outcome = run("predict net " + input + " --device cpu --output out.npy --force");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_npy(at / "out.npy");
  };
  const Tensor expected = predicted("a.txt");
  EXPECT_EQ(expected.shape(), signal.shape());
  for (const char* input : {"a.cu8", "a.bin --datatype ci16_be", "a.sigmf-meta", "a.sigmf-data", "a", "array"}) {
    EXPECT_TRUE(equal(predicted(input), expected)) << input;
  }
  write_sigmf(at / "two", stack({signal, signal}));
  EXPECT_TRUE(mentions(run("predict net two").err, {"one channel", "[2, 200]"}));
  EXPECT_TRUE(mentions(run("predict net a.bin").err, {"a.bin", "--datatype"}));
  EXPECT_TRUE(mentions(run("predict net net").err, {"named arrays"}));
}

TEST_F(Command, PredictsOnlyNearTheLevelOfTraining) {
  write_recordings(300);
  ASSERT_TRUE(succeeds("train amplifier --data . --steps 1 --device cpu --save net"));
  const Tensor signal = read_iq_table(folder.path() / "train_input.csv");
  const auto at_gain = [&](double db) {
    write_npy(folder.path() / "x.npy", signal * std::pow(10, db / 20));
    return std::string("predict net x.npy --device cpu");
  };
  EXPECT_TRUE(is_refused(at_gain(20.5), {"x.npy", "20.5 dB above", "--force"}));
  EXPECT_TRUE(is_refused(at_gain(-20.5), {"20.5 dB below"}));
  EXPECT_TRUE(is_refused(at_gain(-inf), {"dB below"}));
  EXPECT_FALSE(has("x-predicted.csv"));
  EXPECT_TRUE(succeeds(at_gain(19.5)));
  EXPECT_TRUE(succeeds(at_gain(-19.5)));
  EXPECT_TRUE(succeeds(at_gain(40) + " --force"));
}

TEST_F(Command, VerboseNamesTheKernels) {
  write_recordings(300);
  const Outcome training = run("train amplifier --data . --steps 1 --device cpu", "ARGAND_VERBOSE=1");
  // Which convolution runs depends on the CPU, but the optimizer's step has one implementation.
  EXPECT_TRUE(mentions(training.err, {"conv/", "step/blocks", " ms"}));
}

TEST_F(Command, NamesWhatIsWrongWithTheData) {
  const auto refusal = [&] {
    const Outcome outcome = run("train amplifier --data . --steps 1");
    EXPECT_EQ(outcome.status, 1);
    return outcome.err;
  };
  EXPECT_TRUE(mentions(refusal(), {"train_input.csv", "No such file"}));
  write_recordings(100);
  EXPECT_TRUE(mentions(refusal(), {"train_input.csv", "at least", "100"}));
  write_recordings(300);
  const std::string table = read_file(folder.path() / "val_output.csv");
  folder.write("val_output.csv", table + "1,1\n");
  EXPECT_TRUE(mentions(refusal(), {"val_output.csv", "301", "300"}));
  folder.write("val_output.csv", table + "1;1\n");
  EXPECT_TRUE(mentions(refusal(), {"val_output.csv, line 302", "1;1"}));
}

TEST_F(Command, RefusesBadFlags) {
  for (const auto& [arguments, phrase] : {std::pair("train", "model"),
                                          {"train radar", "radar"},
                                          {"trian", "trian"},
                                          {"train amplifier --plot .", "--plot"},
                                          {"train amplifier --dtype i32", "i32"},
                                          {"train digits --output a.wav", "only vqvae"},
                                          {"train vqvae --output a.mp3", ".wav"},
                                          {"train vqvae --sample-rate 8000", "--data"},
                                          {"train vqvae --data . --noise .", "only denoise"},
                                          {"train denoise --noise .", "--data"},
                                          {"train amplifier --seed -1", "-1"},
                                          {"train amplifier --steps 0", "--steps"},
                                          {"train amplifier --device cuda:99", "cuda:99"},
                                          {"train amplifier --plot missing/a.svg", "missing/a.svg"}}) {
    const Outcome outcome = run(arguments);
    EXPECT_NE(outcome.status, 0) << arguments;
    EXPECT_TRUE(mentions(outcome.err, {phrase}));
  }
}

using Slow = Command;

TEST_F(Slow, TheMeasuredAmplifierIsModelledToItsTarget) {
  const std::filesystem::path data = data_path("amplifier");
  if (data.empty()) GTEST_SKIP() << "ARGAND_DATA has no amplifier folder";
  const Outcome training = run("train amplifier --json --data '" + std::filesystem::absolute(data).string() + "'");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_LE(training.last_line().at("test_nmse_db"), -39.0);
}

TEST_F(Slow, DarcyFlowIsSolvedToItsTargets) {
  const std::filesystem::path data = data_path("darcy");
  if (data.empty()) GTEST_SKIP() << "ARGAND_DATA has no darcy folder";
  const Outcome training = run("train darcy --json --data '" + std::filesystem::absolute(data).string() + "'");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_LE(training.last_line().at("test_relative_l2"), 0.0975);
  EXPECT_LE(training.last_line().at("test_relative_l2_32"), 0.139);
}

TEST_F(Slow, TheAudioModelsLearnTheSimulatedWords) {
  EXPECT_GT(run("train digits --dtype cbf16 --steps 60 --json").last_line().at("test_accuracy"), 0.7);
  const nlohmann::json vqvae = run("train vqvae --steps 1000 --json").last_line();
  EXPECT_LT(vqvae.at("test_log_mel_loss"), vqvae.at("untrained_log_mel_loss").get<double>() / 2);
  EXPECT_LT(vqvae.at("test_log_mel_loss"), vqvae.at("constant_log_mel_loss"));
}

TEST_F(Slow, TheSpokenDigitsAreRecognisedAndCoded) {
  const std::filesystem::path data = data_path("digits");
  if (data.empty()) GTEST_SKIP() << "ARGAND_DATA has no digits folder";
  const std::string flags = " --dtype cf16 --json --data '" + std::filesystem::absolute(data).string() + "'";
  const Outcome digits = run("train digits" + flags);
  ASSERT_EQ(digits.status, 0) << digits.err;
  EXPECT_GE(digits.last_line().at("test_accuracy"), 0.97);
  const Outcome vqvae = run("train vqvae --steps 300" + flags);
  ASSERT_EQ(vqvae.status, 0) << vqvae.err;
  EXPECT_LT(vqvae.last_line().at("test_log_mel_loss"),
            vqvae.last_line().at("untrained_log_mel_loss").get<double>() / 2);
}

}  // namespace
}  // namespace argand::testing
