"""Other people's implementations, as estimators that meet the contract."""
