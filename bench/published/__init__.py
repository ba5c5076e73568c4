"""Figures that other people published, in percent.

table1.csv to table3.csv are Tables 1 to 3 of Ding, Zhao, Li and Zhu (NeurIPS 2025, arXiv
2510.13887). dcp.csv is from Results_missing_rate.xlsx in XLearning-SCU/2022-TPAMI-DCP at d7a4b47,
by Lin, Gou, Liu, Bai, Lv and Peng.
"""

from importlib.resources import files

import pandas as pd

# The loss terms of Table 2, and the parameters of our HSACC that weight them.
TABLE2_TERMS = {term: f"lambda_{term}" for term in ("rec", "mmi", "mmd", "inf")}


def read_published(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file)
