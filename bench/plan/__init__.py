"""Planning: validate a study, resolve its methods' settings, and list its runs."""
