#include <argand/core/storage.hpp>

#include <functional>
#include <string_view>

namespace argand::detail {
namespace {

std::uint64_t checksum(const std::byte* begin, const std::byte* end) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(begin), static_cast<std::size_t>(end - begin)});
}

}  // namespace

void Storage::expose() {
  if (exposed_) return;
  std::call_once(exposure_, [this] {
    // Watches that are already running relied on the version alone; this is their last look at the contents.
    if (watches_ > 0) checksum_at_exposure_ = checksum(data(), data() + host_bytes_);
    exposed_ = true;
    derived_.clear();
  });
}

void Storage::set_frozen(bool frozen) {
  // Freezing clears the cache too: a kernel that was running when the pointer was handed out may have left data behind.
  if (frozen_ != frozen && exposed_) derived_.clear();
  frozen_ = frozen;
}

WriteWatch::WriteWatch(std::shared_ptr<Storage> storage, const View& view)
    : storage_(std::move(storage)),
      extent_(view),
      version_(storage_->version()),
      exposed_at_start_(storage_->exposed()) {
  ++storage_->watches_;
  if (!view.device.is_cpu()) extent_.end = extent_.begin;
  if (exposed_at_start_) checksum_ = checksum(extent_.begin, extent_.end);
}

WriteWatch::~WriteWatch() {
  if (storage_) --storage_->watches_;
}

bool WriteWatch::written() const {
  if (storage_->version() != version_) return true;
  if (exposed_at_start_) return checksum(extent_.begin, extent_.end) != checksum_;
  return storage_->exposed() &&
         checksum(storage_->data(), storage_->data() + storage_->host_bytes_) != storage_->checksum_at_exposure_;
}

}  // namespace argand::detail
