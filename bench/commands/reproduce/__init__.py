"""`bench reproduce`: the HSACC paper's tables, figures and claims beside ours."""
