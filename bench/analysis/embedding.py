"""Embeddings as points in the plane."""

import numpy as np
import pandas as pd

MOST_POINTS = 3000


def tsne_points(embeddings: dict[str, np.ndarray], labels: np.ndarray) -> pd.DataFrame:
    """Each panel's t-SNE, of the same samples."""
    from sklearn.manifold import TSNE

    rows = np.random.RandomState(0).permutation(len(labels))[:MOST_POINTS]
    panels = []
    for panel, embedding in embeddings.items():
        spreads = np.count_nonzero(np.ptp(embedding[rows], axis=0)) > 1
        tsne = TSNE(
            perplexity=min(30, max(1, (len(rows) - 1) / 3)),
            init="pca" if spreads else "random",
            random_state=0,
        )
        x, y = tsne.fit_transform(embedding[rows]).T
        panels.append(
            pd.DataFrame({"panel": panel, "sample": rows, "x": x, "y": y, "label": labels[rows]})
        )
    return pd.concat(panels, ignore_index=True)
