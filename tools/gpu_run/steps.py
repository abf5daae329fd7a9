"""The work, in order of worth. A step is one process, and is short, since a step that is cut off is lost."""

from collections.abc import Iterator

from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Kind
from tools.gpu_run.running import OUTPUT, ROOT, Part, Step

_REVIEWED = ("floor_divide", "remainder", "tensordot", "sgn", "copysign", "isinf")  # from the reviews in RFCs 2 to 6
_OPSPEC = ("-m", "spec_impl")
_REPORT = ("--json", f"{OUTPUT}.json")
_TIMEOUT = ("--timeout", "120")  # a first call compiles, on a machine with no idle core
_REAL_KERNELS, _TRITON_KERNELS = "tools/gpu_run/real_kernels.py", "examples/triton_kernels.py"
_SUITES = ("calls", "headline", "operators", "rows", "layers", "layouts")


def parts(catalog: Catalog, device: str) -> list[Part]:
    """Their limits leave time to start and to pack: each ends within ten minutes, and all within 25."""
    return [
        Part("kernels", 480, [*_doctests(), *_reviews(catalog, device), *_tests(device), *_quick(catalog, device)]),
        Part("torch", 480, [*_records(catalog, device), *_comparisons(device)]),
        Part("bench", 480, list(_benchmarks(device)), is_timing=True),
    ]


def _doctests() -> Iterator[Step]:
    yield Step("doctests", "rfcs", [*_OPSPEC, "test", "specs"])
    yield Step("doctests", "kernels", [*_OPSPEC, "test", "docs/kernels.md"])


def _check(device: str, *selection: str) -> list[str]:
    return [*_OPSPEC, "check", *selection, "--device", device, "--jobs", "1", *_TIMEOUT, *_REPORT]


def _reviews(catalog: Catalog, device: str) -> Iterator[Step]:
    for name in _REVIEWED:
        for fmt in catalog.operator(name).dtypes:
            yield Step("reviews", f"{name}-{fmt.name}", _check(device, name, "--dtype", fmt.name))


def _tests(device: str) -> Iterator[Step]:
    selection = ["-k", "simulated-gpu"] if device == "cpu" else ["-m", "gpu"]
    for path in [*sorted(ROOT.glob("tests/kernels/test_*.py")), ROOT / "tests/targets/test_gpu.py"]:
        yield Step("tests", path.stem, ["-m", "pytest", "-q", "-p", "no:cacheprovider", *selection, str(path)])


def _longest_first(catalog: Catalog) -> list[str]:
    """The operators, with the elementwise ones last, so that no core is left with a long one at the end."""
    return sorted(catalog.operators, key=lambda name: catalog.operators[name].kind is Kind.ELEMENTWISE)


def _quick(catalog: Catalog, device: str) -> Iterator[Step]:
    for name in _longest_first(catalog):
        yield Step("quick", name, _check(device, name, "--quick"))


def _records(catalog: Catalog, device: str) -> Iterator[Step]:
    options = ["--device", device, "--jobs", "1", "--short", "--into", OUTPUT]
    for name in _longest_first(catalog):
        yield Step("records", name, ["tools/record_results.py", "torch", "--op", name, *options])


def _comparisons(device: str) -> Iterator[Step]:
    def compared(kernel: str, reference: str, dtype: str, *options: str) -> Step:
        formula = [f"{_REAL_KERNELS}:{reference}", "--inputs", f"{_REAL_KERNELS}:{reference}_inputs"]
        settings = ["--device", device, "--dtype", dtype, *options, *_TIMEOUT, *_REPORT]
        return Step(
            "compare", f"{kernel.partition(':')[2]}-{dtype}", [*_OPSPEC, "compare", kernel, *formula, *settings]
        )

    # The calls that each of torch's fused kernels takes. Another would raise, which would count as its fault.
    fused = ["--without", "strides", "--assume", "q.shape[-1] in (32, 64, 128) and q.shape[-2] > 1"]
    for dtype in ("bfloat16", "float16"):
        yield compared(f"{_REAL_KERNELS}:flash_attention", "attention", dtype, *fused)
        yield compared(f"{_REAL_KERNELS}:efficient_attention", "attention", dtype, *fused)
        # cuDNN builds a plan for each shape, so it gets fewer.
        yield compared(f"{_REAL_KERNELS}:cudnn_attention", "attention", dtype, *fused, "--quick")
    yield compared(f"{_REAL_KERNELS}:efficient_attention", "attention", "float32", *fused)

    yield compared(f"{_REAL_KERNELS}:cublas", "linear", "float32")
    yield compared(f"{_REAL_KERNELS}:cublas_in_tf32", "linear", "float32", "--allow", "tf32")
    for dtype in ("bfloat16", "float16"):
        yield compared(f"{_REAL_KERNELS}:cublas", "linear", dtype, "--allow", "narrow-sums")

    # Triton compiles each shape of a tile anew, and takes long over a wide one.
    in_triton = [
        "--quick",
        "--without",
        "strides",
        "--assume",
        "x.shape[-1] <= 8192",
        "--allow",
        "approximate-division",
    ]
    for name in ("softmax", "rms_norm"):
        yield compared(f"{_TRITON_KERNELS}:{name}", name, "float32", *in_triton)


def _benchmarks(device: str) -> Iterator[Step]:
    sizes = ["--size", "10", "--size", "20" if device == "cpu" else "26"]
    for suite in _SUITES:
        yield Step(
            "bench", suite, [*_OPSPEC, "bench", "--device", device, "--suite", suite, *sizes, "--rounds", "5", *_REPORT]
        )
