"""Write the marathon table in each file format, into the folder that is given.

Formats that need an extra go into `extras`, and the others into `core`.
"""

import sys
from pathlib import Path

import pandas as pd
import pyreadstat

from legendre import datasets

table = pd.DataFrame(datasets.olympic_marathon())
core, extras = Path(sys.argv[1], "core"), Path(sys.argv[1], "extras")
core.mkdir(parents=True)
extras.mkdir()

table.to_csv(core / "plain.csv", index=False)
table.to_csv(core / "compressed.csv.gz", index=False)
table.to_csv(core / "zipped.csv.zip", index=False)
# Repeating every row changes no coefficient, and brings in the scanner and the threads.
pd.concat([table] * 30_000).to_csv(core / "long.csv", index=False)
european = table.assign(ville="Athènes, côté de l'été")
european.to_csv(core / "european.csv", index=False, sep=";", decimal=",", encoding="cp1252")
table.to_json(core / "lines.jsonl", orient="records", lines=True, double_precision=15)
table.to_json(core / "array.json", orient="records", double_precision=15)
table.to_parquet(core / "table.parquet")
table.to_feather(core / "table.arrow")
table.to_excel(core / "table.xlsx", index=False)
table.to_stata(extras / "table.dta", write_index=False)
pyreadstat.write_sav(table, str(extras / "table.sav"))
pyreadstat.write_xport(table, str(extras / "table.xpt"))
