"""One dataset at a time: its export, and its clusters without labels."""
