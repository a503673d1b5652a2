"""A benchmark's last line: its ratios, and the machine that they were measured on."""

import json
import os
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from llvmlite import binding


def print_report(ratios: Mapping[str, float], **context: object) -> None:
    """Print the line. A ratio is our rate over the peer's, so higher is faster."""
    rounded = {name: round(float(ratio), 3) for name, ratio in ratios.items()}
    line = {"ratios": rounded, "context": {**context, "machine": describe_machine()}}
    print(json.dumps(line, allow_nan=False, default=float), flush=True)


def describe_machine() -> dict[str, object]:
    features = binding.get_host_cpu_features()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "processor": get_processor_name(),
        "cores": len(os.sched_getaffinity(0)) if platform.system() == "Linux" else os.cpu_count(),
        "vector_units": [unit for unit in ("avx2", "avx512f", "neon") if features.get(unit)],
        "memory_gib": round(memory / 2**30, 1),
        "load_average": round(os.getloadavg()[0], 2),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "numba": version("numba"),
        "numpy": version("numpy"),
    }


def get_processor_name() -> str:
    """Linux knows the model's name; elsewhere, LLVM knows its family."""
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return str(binding.get_host_cpu_name())
