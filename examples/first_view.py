"""A whole plugin: bench run --methods examples/first_view.py:FirstView"""

import numpy as np
from sklearn.cluster import KMeans


class FirstView:
    def __init__(self, n_clusters, random_state=0):
        self.n_clusters, self.random_state = n_clusters, random_state

    def fit_predict(self, views):  # a list of N×d arrays; a missing view is a row of NaN
        kmeans = KMeans(self.n_clusters, random_state=self.random_state)
        return kmeans.fit_predict(np.nan_to_num(views[0]))
