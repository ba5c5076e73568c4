"""The study files of the HSACC paper, which `--config` takes by name."""
