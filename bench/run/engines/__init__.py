"""The engines that execute runs. An engine takes tasks, and yields each with its record."""
