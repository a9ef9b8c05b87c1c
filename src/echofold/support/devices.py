"""Where wide arithmetic runs. Naming the CPU does not import JAX."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any

from echofold.support import checks
from echofold.support.errors import SettingError

CPU = "cpu"
# For each name, JAX's platform. "jax-cpu" runs the GPU's code where there is no GPU, to test it.
_PLATFORMS = {CPU: "cpu", "gpu": "gpu", "jax-cpu": "cpu"}


def device_setting() -> Any:
    """A model's `device`. It is not saved, so a model from a GPU loads on any machine."""
    return field(default=CPU, metadata={"saved": False})


def checked_device(device: str) -> str:
    """Return `device`, which must be present."""
    if checks.choice("device", device, _PLATFORMS) != CPU:
        _find(device)
    return device


@contextmanager
def running_on(device: str, float64: bool = True) -> Iterator[None]:
    """JAX's settings for this block and this thread alone."""
    import jax

    # By default a GPU rounds the factors of a float32 product to ten bits.
    precision = jax.default_matmul_precision("highest")
    with jax.default_device(_find(device)), jax.enable_x64(float64), precision:
        try:
            yield
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" in str(error):
                raise MemoryError(f"The {device} is out of memory.") from error
            raise


def _find(device: str) -> Any:
    import jax

    try:
        return jax.devices(_PLATFORMS[device])[0]
    except RuntimeError:
        raise SettingError(
            "JAX finds no GPU. For an NVIDIA card, install its driver and: pip install "
            '"jax[cuda13]". Otherwise use the device "cpu".'
        ) from None
