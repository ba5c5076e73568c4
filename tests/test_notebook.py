import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score


@pytest.mark.slow
def test_the_notebook_goes_from_arrays_to_a_table(checkout):
    notebook = json.loads((checkout / "examples/arrays_to_table.ipynb").read_text("utf-8"))
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    assert adjusted_rand_score(names["labels"], names["clusters"]) > 0.6
    table = names["table"]
    assert table["method"].tolist() == ["Random", "k-means", "Graph"] * 2
    shown = table["my_data.npz ACC"]
    means = names["runs"].groupby(["rate", "method"], sort=False)["acc"].mean()
    np.testing.assert_allclose(shown, 100 * means)
    assert ((shown > 70) == (table["method"] != "Random")).all()
    assert f"{shown.max():.2f}" in Path("reports/table1.md").read_text("utf-8")
