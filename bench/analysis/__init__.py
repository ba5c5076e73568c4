"""From stored runs to cells and rankings: every decision about what is shown."""
