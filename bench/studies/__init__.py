"""The experiments of the HSACC paper, as study files: bench run --config table1"""
