"""`python -m benchmarks [NAME...]` prints Markdown tables. Run nothing else meanwhile."""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from benchmarks.harness import machine

names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
names = [name for name in names if name not in ("__main__", "harness")]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"there is no benchmark {unknown.pop()!r}; there are {', '.join(names)}")
print(machine())
for name in sys.argv[1:] or names:
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").run()
