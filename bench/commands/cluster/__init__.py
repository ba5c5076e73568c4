"""`bench cluster`: clusters of data without labels, and what can be said of them."""
