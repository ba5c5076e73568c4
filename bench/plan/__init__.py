"""What to run: a study, the methods it names, and the runs it lists."""
