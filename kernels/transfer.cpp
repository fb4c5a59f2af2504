#include <argand/core/dry_run.hpp>
#include <argand/kernels/cuda/backend.hpp>
#include <argand/kernels/staging.hpp>
#include <argand/kernels/transfer.hpp>

namespace argand::kernels {

void transfer(const View& source, const View& target) {
  if (source.count() == 0 || detail::is_dry_run()) return;
  // Converting on the far side keeps doubles off a GPU whose tensor is only being read as doubles.
  const Shape order = target.order();
  const Staged from(source, source.dtype, order);
  const Staged to(target, source.dtype, order);
  from.load();
  cuda::move_bytes(from.view().data, source.device, to.view().data, target.device,
                   source.count() * element_size(source.dtype));
  to.store();
}

std::shared_ptr<void> borrow(std::string_view op, const View& view, std::shared_ptr<void> owner) {
  if (!view.device.is_cpu()) return cuda::borrow(op, view, std::move(owner));
  if (view) cuda::refuse_gpu_memory(op, view.data);
  return owner;
}

}  // namespace argand::kernels
