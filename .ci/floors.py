"""Print pip constraints that hold each dependency at the lowest version in pyproject.toml."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
groups = [project["dependencies"], *(extras[name] for name in extras.keys() - {"dev", "bench"})]
for requirement in (Requirement(text) for group in groups for text in group):
    floors = [bound.version for bound in requirement.specifier if bound.operator == ">="]
    if not floors:
        raise SystemExit(f"pyproject.toml gives {requirement.name} no lowest version")
    print(f"{requirement.name}=={floors[0]}")
