"""Files to arrays: libraries read the bytes, and this package works out the layout."""
