"""What `triton.runtime.driver.active` is within a block."""

from typing import Any, NoReturn

from .._errors import Error
from ._session import current


class _Ordinal(int):
    """Device 0. Triton keeps its kernels by device, so each target's must be another key."""

    target: Any

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _Ordinal):
            return bool(self.target == other.target)
        return other == 0

    def __hash__(self) -> int:
        return hash(self.target)


class Driver:
    """Answers for the backend of the block that is in force."""

    def __init__(self, real: Any) -> None:
        self._real = real
        self.utils = self

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> Any:
        return current().device.target

    def get_current_device(self) -> int:
        ordinal = _Ordinal()
        ordinal.target = self.get_current_target()
        return ordinal

    def set_current_device(self, device: object) -> None:
        """There is one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return current().device.capability

    def get_active_torch_device(self) -> Any:
        import torch

        from ._torch_cuda import is_real

        return torch.device("cuda:0" if current().as_cuda or is_real() else "cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_device_properties(self, ordinal: object = None) -> dict[str, object]:
        device = current().device
        return {
            "arch": device.arch,
            "warpSize": device.lanes,
            "max_shared_mem": device.shared,
            "max_num_regs": device.multiprocessor_registers,
            "max_threads_per_sm": device.multiprocessor_threads,
            "multiprocessor_count": device.multiprocessors,
            "sm_clock_rate": device.clock_mhz * 1000,
            "mem_clock_rate": device.memory_clock_mhz * 1000,
            "mem_bus_width": device.bus,
            "cooperativeLaunch": 1,
        }

    def set_printf_fifo_size(self, size: int) -> None:
        """The program keeps the start of what is printed."""

    def unload_module(self, module: object) -> None:
        """A kernel that was loaded on a real GPU may be collected within a block."""
        self._real.utils.unload_module(module)

    def get_benchmarker(self) -> NoReturn:
        raise Error("a launch within warpdiff.triton.on takes nothing like a GPU's time to run")

    get_empty_cache_for_benchmark = get_benchmarker
