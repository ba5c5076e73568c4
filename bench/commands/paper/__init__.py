"""`bench paper`: the experiments section of one method, built from ordinary studies."""
