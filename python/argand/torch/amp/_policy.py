"""What mixed precision does with each function, by its `__name__`. One that is not here returns 32 bits."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _of_each_rank(text: str) -> frozenset[str]:
    return frozenset(f"{name}{rank}d" for name in text.split() for rank in (1, 2, 3))


# These round their operands and their result to 16 bits. The first do so under torch.autocast too.
REAL_PRODUCTS = _of_each_rank("conv conv_transpose") | _names("linear matmul __matmul__ mm bmm addmm addbmm baddbmm")
PRODUCTS = REAL_PRODUCTS | _names("convolution __rmatmul__ linalg_matmul mv addmv einsum tensordot")

# These return 16 bits if all their operands have 16.
ELEMENTWISE = _of_each_rank("dropout") | _names(
    "add __add__ __radd__ sub subtract __sub__ __rsub__ rsub mul multiply __mul__ __rmul__ div divide true_divide "
    "__truediv__ neg negative __neg__ addcmul lerp sgn sigmoid tanh conj_physical where masked_fill dropout pad flip "
    "roll fft_fftshift fft_ifftshift repeat repeat_interleave tile gather index_select take_along_dim tril triu "
    "pixel_shuffle pixel_unshuffle cat concat concatenate stack hstack vstack"
)
# Of those, PyTorch has these for complex32, with their gradients if nothing is broadcast.
JOINS = _names("cat concat concatenate stack")
SUMS = _names("add __add__ sub __sub__ add_ __iadd__ sub_ __isub__")

# These widen real operands too. The parts of complex32 numbers are float16, in which a square or a sum soon overflows.
NEED_RANGE = _names(
    "pow __pow__ square sum mean var std var_mean std_mean norm linalg_norm linalg_vector_norm prod cumsum cumprod exp "
    "expm1 log log2 log10 log1p logsumexp reciprocal rsqrt __rdiv__ __rtruediv__ hypot atan2 arctan2 polar stft istft"
) | frozenset(f"fft_{kind}fft{axes}" for kind in ("", "i", "r", "ir", "h", "ih") for axes in ("", "2", "n"))
# These refuse a mix of real precisions, as of such parts and a 32-bit tensor. A name here also covers writes in place.
ONE_DTYPE = _names(
    "lerp dot vdot inner cross linalg_cross linalg_vecdot bilinear grid_sample index_add index_copy index_put "
    "index_reduce scatter scatter_add scatter_reduce masked_scatter put setitem"
)
# On a processor without 16-bit products, PyTorch's autocast makes these slow, or even fail.
RECURRENT = _names("lstm gru rnn_tanh rnn_relu")
# These take float16 parts, but neither bfloat16 ones nor a mix.
FROM_PARTS = _names("complex view_as_complex")

# Under bfloat16, the gradients of these are computed from rounded activations. The rest, such as attention, scans and
# solvers, could amplify that error.
SAVE_ROUNDED = (
    PRODUCTS
    | ELEMENTWISE
    | _of_each_rank("spectral_conv")
    | _names(
        "abs absolute __abs__ angle batch_norm instance_norm group_norm layer_norm rms_norm modrelu zrelu cardioid "
        "relu leaky_relu prelu elu gelu silu crelu cleaky_relu cprelu split_elu cgelu csilu csigmoid ctanh "
        "complex dense"
    )
)

# These views have a gradient that is a sum, which PyTorch lacks for complex32 on the CPU.
OVERLAPPING_VIEWS = _names("expand expand_as broadcast_to broadcast_tensors meshgrid unfold")

# These write to their first operand, like the methods whose names end in one underscore.
AUGMENTED = _names("__iadd__ __isub__ __imul__ __idiv__ __itruediv__ __ipow__ __setitem__")

# These must get the tensor itself and not a widened copy: they ask about it, view it, convert it, or mark it.
UNTOUCHED = _names(
    # Properties.
    "__get__ __set__ __delete__ __len__ __iter__ __hash__ __dir__ size dim ndimension numel nelement stride dim_order "
    "storage_offset element_size data_ptr const_data_ptr get_device is_complex is_floating_point is_contiguous is_conj "
    "is_neg is_inference is_pinned is_shared is_signed is_set_to is_same_size has_names result_type _is_view "
    "_is_zerotensor storage untyped_storage storage_type "
    # Views.
    "__getitem__ view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze permute transpose swapaxes "
    "swapdims t movedim moveaxis adjoint narrow select diagonal linalg_diagonal as_strided split split_with_sizes "
    "tensor_split hsplit vsplit dsplit chunk unsafe_chunk unsafe_split unbind atleast_1d atleast_2d atleast_3d real "
    "imag view_as_real conj _conj _neg_view resolve_conj resolve_neg detach positive "
    "squeeze_ unsqueeze_ transpose_ swapaxes_ swapdims_ t_ as_strided_ resize_ resize_as_ set_ detach_ "
    # Conversions and new tensors.
    "to type type_as cpu cuda half bfloat16 float double chalf cfloat cdouble contiguous clone tensor as_tensor "
    "pin_memory share_memory_ record_stream empty_like zeros_like ones_like full_like new new_empty new_empty_strided "
    "new_zeros new_ones new_full new_tensor zero_ __repr__ __format__ __deepcopy__ __reduce_ex__ __setstate__ "
    "asarray __dlpack__ __dlpack_device__ empty empty_strided zeros ones full rand randn "
    # Autograd.
    "backward grad requires_grad_ retain_grad register_hook register_post_accumulate_grad_hook"
)
