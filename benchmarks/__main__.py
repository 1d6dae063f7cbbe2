"""`python -m benchmarks [NAME...]` prints Markdown tables. Run nothing else meanwhile."""

import os
import subprocess
import sys
from pathlib import Path

files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
names = [file.stem for file in files if "\ndef run()" in file.read_text(encoding="utf-8")]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"there is no benchmark {unknown.pop()!r}; there are {', '.join(names)}")


def in_new_process(program: str) -> None:
    """Without the variables that may pin the peers' BLAS to a slower kernel."""
    settings = {name: text for name, text in os.environ.items() if not name.startswith("OPENBLAS_")}
    subprocess.run([sys.executable, "-c", program], env=settings, check=True)


in_new_process("from benchmarks.harness import machine; print(machine())")
for name in sys.argv[1:] or names:
    print(f"\n## {name}", flush=True)
    in_new_process(f"from benchmarks.{name} import run; run()")
